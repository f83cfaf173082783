// The store's scripts that write. scripts.ts describes the keys and the arguments that all scripts share.
import { script, type Script } from '../../io/redis/connection.ts';
import { PRELUDE } from './scripts.ts';

/** A script is not rolled back when it fails, so all that could fail is tried before the first write. */
const WRITING = `
local function allow(command, key, ...)
  if not redis.acl_check_cmd(command, key, ...) then
    error({ err = 'NOPERM this user may not run ' .. command .. ' on ' .. key })
  end
end

local function allowWriting(rows, order)
  allow('HSET', rows, 'a', 'a'); allow('HDEL', rows, 'a'); allow('HMGET', rows, 'a'); allow('UNLINK', rows)
  allow('HINCRBY', rows, 'a', '1'); allow('HGETALL', rows); allow('HLEN', rows)
  allow('ZADD', order, '0', 'a'); allow('ZREM', order, 'a'); allow('UNLINK', order)
  allow('ZRANGEBYLEX', order, '-', '+')
end

local function setField(field, value)
  if value == '' or value == 0 then call('HDEL', HEAD, field) else call('HSET', HEAD, field, value) end
end

local function setFields(list)
  for i = 1, #list, 2 do setField(list[i], list[i + 1]) end
end

local function drop(name)
  call('UNLINK', keysOf(name))
  call('HDEL', HEAD, 'size:' .. name, 'count:' .. name)
end

local function tablesOf(head)
  local names = {}
  for _, field in ipairs(call('HKEYS', head)) do names[#names + 1] = string.match(field, '^size:(.*)') end
  return names
end

local function nowMs() return call('TIME')[1] * 1000 end

local function keepPins(pins, keeps)
  for id, expiresMs in pairs(pins) do
    if not keeps(id, expiresMs) then pins[id] = nil; drop('pin:' .. id) end
  end
  setField('pins', next(pins) and cjson.encode(pins) or '')
end
allowWriting(HEAD, HEAD)
`;

const writing = (access: 'writes' | 'frees', body: string): Script =>
  script(
    access,
    `${PRELUDE} ${WRITING} local function run() ${body} end local it = run() return { stamp(), it }`,
  );

/** Pin, what to do (set, renew or release), lease. Gives the head. */
export const PIN: Script = writing(
  'frees',
  `checkHead()
  local pin, action, leaseMs = take(), take(), tonumber(take())
  local pins, now = readPins(), nowMs()
  allowWriting(keysOf('pin:' .. pin))
  if action == 'set' or (action == 'renew' and pins[pin]) then pins[pin] = now + leaseMs end
  keepPins(pins, function(id, expiresMs) return expiresMs > now and not (id == pin and action == 'release') end)
  return call('HGETALL', HEAD)`,
);

/** Owner, attempt, then any number of: field, list. */
export const STAGE: Script = writing(
  'writes',
  `checkHead()
  local fence = call('HMGET', HEAD, 'owner', 'attempt')
  if fence[1] ~= take() or fence[2] ~= take() then return false end
  while at < #ARGV do
    local field = take()
    call('HSET', STAGED, field, cmsgpack.pack(takeList()))
  end
  return false`,
);

/** Takes a staged operation off the server. It numbers rows as `outboxRow` and `jsonRow` do. */
const UNSTAGE = `
  local function numberId(number) return string.format('%016.0f', number) end

  local function unstage(field, kind, txid, lineage, first)
    local list = cmsgpack.unpack(call('HGET', STAGED, field))
    call('HDEL', STAGED, field)
    if kind ~= 'parts' and kind ~= 'letters' then return kind, list end
    local rows = {}
    for i, text in ipairs(list) do
      local number = first + i - 1
      if kind == 'parts' then
        rows[2 * i - 1] = numberId(txid) .. numberId(number)
        rows[2 * i] = lineage .. '\\n' .. text .. (number == 0 and '*' or '.')
      else
        rows[2 * i - 1] = numberId(number)
        rows[2 * i] = string.format('{"id":%.0f,"txid":%s,', number, txid) .. string.sub(text, 2)
      end
    end
    return kind == 'parts' and 'putCounted' or 'put', rows
  end`;

/**
 * List of the head's fields as they must be, list of fields to set, whether to raise the attempt, then any number
 * of: operation, table, list. Gives nothing if the head differs, and otherwise the rows removed and the head.
 */
const APPLY = `${UNSTAGE}
  checkHead()
  local expected, fields, raises = takeList(), takeList(), take()
  for i = 1, #expected, 2 do
    if call('HGET', HEAD, expected[i]) ~= expected[i + 1] then return false end
  end

  local start, counts, drops = at, {}, false
  while at < #ARGV do
    local kind, name, length = take(), take(), tonumber(take())
    if kind == 'staged' then
      allow('HDEL', STAGED, 'a')
      if call('HEXISTS', STAGED, ARGV[at + 1]) == 0 then fail('UNSTAGED') end
    end
    if kind == 'move' then
      local rows, order = keysOf(name)
      local newRows, newOrder = keysOf(ARGV[at + 1])
      allow('RENAME', rows, newRows); allow('RENAME', order, newOrder); allowWriting(newRows, newOrder)
    end
    at = at + length
    if not counts[name] then
      allowWriting(keysOf(name))
      if kind ~= 'drop' then open(name) end
      counts[name] = tonumber(call('HGET', HEAD, 'count:' .. name) or 0)
    end
    drops = drops or kind == 'drop' or kind == 'move'
  end
  local pins, now = readPins(), nowMs()
  local sound = {}
  for id in pairs(pins) do
    allowWriting(keysOf('pin:' .. id))
    sound[id] = pcall(open, 'pin:' .. id)
  end

  local abandons = raises == '1' and call('EXISTS', STAGED) == 1
  if abandons then allow('UNLINK', STAGED) end

  -- Nothing below can fail.
  keepPins(pins, function(id, expiresMs) return sound[id] and expiresMs > now and not drops end)

  local function addIds(order, list, step)
    local scored = {}
    for i = 1, #list, step do scored[#scored + 1] = '0'; scored[#scored + 1] = list[i] end
    call('ZADD', order, unpack(scored))
  end

  -- Keeps for each reader the rows as they were when it began. An empty row stands for none.
  local function remember(name, ids, old)
    local tagged = {}
    for i, id in ipairs(ids) do tagged[i] = name .. '\\0' .. id end
    for pin in pairs(pins) do
      local rows, order = keysOf('pin:' .. pin)
      local list = {}
      for i, known in ipairs(valuesOf(rows, tagged)) do
        if not known then list[#list + 1] = tagged[i]; list[#list + 1] = old[i] or '' end
      end
      if #list > 0 then
        call('HINCRBY', HEAD, 'size:pin:' .. pin, call('HSET', rows, unpack(list)))
        addIds(order, list, 2)
      end
    end
  end

  local function isCounted(row) return row and string.byte(row, -1) == 42 and 1 or 0 end

  local function change(name, list, step, mayCount)
    local rows, order = keysOf(name)
    if mayCount or counts[name] > 0 or next(pins) then
      local ids, seen = {}, {}
      for i = 1, #list, step do ids[#ids + 1] = list[i] end
      local old = valuesOf(rows, ids)
      for i, id in ipairs(ids) do
        local counted = step == 2 and isCounted(list[2 * i]) or 0
        counts[name] = counts[name] + counted - (seen[id] or isCounted(old[i]))
        seen[id] = counted
      end
      if next(pins) then remember(name, ids, old) end
    end
    if step == 1 then
      call('ZREM', order, unpack(list))
      return call('HDEL', rows, unpack(list))
    end
    if call('HSET', rows, unpack(list)) > 0 then addIds(order, list, 2) end
    return 0
  end

  local removed = 0
  at = start
  while at < #ARGV do
    local kind, name, list = take(), take(), takeList()
    if kind == 'staged' then kind, list = unstage(unpack(list)) end
    if kind == 'drop' then
      drop(name)
      counts[name] = 0
    elseif kind == 'move' then
      local rows, order = keysOf(name)
      local newRows, newOrder = keysOf(list[1])
      if call('EXISTS', rows) == 1 then call('RENAME', rows, newRows); call('RENAME', order, newOrder) end
      counts[list[1]], counts[name] = counts[name], 0
    elseif kind == 'take' then
      local _, order = keysOf(name)
      local before = removed
      repeat
        local ids = call('ZRANGEBYLEX', order, list[1], list[2], 'LIMIT', 0, 64)
        if #ids > 0 then removed = removed + change(name, ids, 1) end
      until #ids < 64
      if removed == before then fields = {} end
    else
      removed = removed + change(name, list, kind == 'remove' and 1 or 2, kind == 'putCounted')
    end
  end
  for name, count in pairs(counts) do
    setField('size:' .. name, call('HLEN', (keysOf(name))))
    setField('count:' .. name, count)
  end
  setFields(fields)
  if abandons then call('UNLINK', STAGED) end
  if raises == '1' then call('HINCRBY', HEAD, 'attempt', 1) end
  call('HINCRBY', HEAD, 'revision', 1)
  return { removed, call('HGETALL', HEAD) }`;

export const GROW: Script = writing('writes', APPLY);
/** The same, for small changes that a full server must still take, or it could never be emptied. */
export const CHANGE: Script = writing('frees', APPLY);

/** Whether to discard what is there, list of the head's fields. */
export const CREATE: Script = writing(
  'frees',
  `if take() == '1' then
    for _, name in ipairs(tablesOf(HEAD)) do drop(name) end
    call('UNLINK', HEAD)
  end
  local fields = takeList()
  if #fields > 0 and not exists() then call('HSET', HEAD, unpack(fields)) end
  return false`,
);

/**
 * KEYS[2] is the head of a finished copy. Its lineage, whether to overwrite, list of tables to clear besides those
 * that the head knows. Puts the copy in the state's place.
 */
export const SWAP: Script = writing(
  'frees',
  `local COPY = KEYS[2]
  local from = string.sub(COPY, 1, -5)
  local lineage, overwrite, stale = take(), take(), takeList()
  local old = exists() and call('HMGET', HEAD, 'lineage', 'txid', 'attempt', 'revision') or { '', 0, 0, 0 }
  if old[1] == lineage then return false end
  if tonumber(old[2]) > 0 and overwrite ~= '1' then fail('EXISTS ' .. old[2]) end
  if call('HGET', COPY, 'lineage') ~= lineage then fail('RIVAL') end
  local attempt = math.max(tonumber(old[3]), tonumber(call('HGET', COPY, 'attempt'))) + 1
  local names = tablesOf(COPY)
  for _, name in ipairs(tablesOf(HEAD)) do stale[#stale + 1] = name end
  allow('RENAME', COPY, HEAD)
  for _, name in ipairs(names) do
    local rows, order = open(name, from)
    local newRows, newOrder = keysOf(name)
    allow('RENAME', rows, newRows); allow('RENAME', order, newOrder)
  end
  for _, name in ipairs(stale) do allowWriting(keysOf(name)) end

  for _, name in ipairs(stale) do drop(name) end
  for _, name in ipairs(names) do
    local rows, order = keysOf(name, from)
    local newRows, newOrder = keysOf(name)
    call('RENAME', rows, newRows); call('RENAME', order, newOrder)
  end
  call('RENAME', COPY, HEAD)
  call('HSET', HEAD, 'attempt', attempt, 'revision', old[4] + 1)
  return false`,
);
