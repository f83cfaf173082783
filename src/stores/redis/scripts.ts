// The server's side of the store. A state is a head, which is a hash, and any number of tables. A table is a hash of
// rows and a sorted set of their ids. The head records each table's size, so a key that was evicted is noticed.
// KEYS[1] is the head. ARGV starts with the revision, txid and lineage that the caller has already seen.
import { script, type Script } from '../../io/redis/connection.ts';

/** A change to the keys, or to what text-rows.ts puts in them, raises this and migrates the old form. */
export const FORMAT = 1;

const PRELUDE = `
local HEAD = KEYS[1]
local PREFIX = string.sub(HEAD, 1, -5)
local STAGED = PREFIX .. 'staged'
local call = redis.call
local at = 3

local function fail(text) error({ err = 'LEISTER ' .. text }) end
local function take() at = at + 1; return ARGV[at] end
local function takeList()
  local list = {}
  for i = 1, tonumber(take()) do list[i] = take() end
  return list
end
local function keysOf(name, prefix)
  return (prefix or PREFIX) .. 'rows:' .. name, (prefix or PREFIX) .. 'order:' .. name
end

local function exists()
  local format = call('HGET', HEAD, 'format')
  if not format and call('EXISTS', HEAD) == 1 then fail('FOREIGN') end
  if format and format ~= '${FORMAT}' then fail('FORMAT ' .. format) end
  return format
end

local function stamp() return call('HMGET', HEAD, 'revision', 'txid', 'lineage') end

local function checkHead()
  if not exists() then fail('MISSING') end
  local now = stamp()
  if tonumber(now[1]) < tonumber(ARGV[1]) or (now[3] == ARGV[3] and tonumber(now[2]) < tonumber(ARGV[2])) then
    fail('BEHIND ' .. now[2])
  end
end

local function open(name, prefix)
  local rows, order = keysOf(name, prefix)
  local size = tonumber(call('HGET', (prefix or PREFIX) .. 'head', 'size:' .. name) or 0)
  if call('HLEN', rows) ~= size or call('ZCARD', order) ~= size then fail('DAMAGED ' .. rows) end
  return rows, order
end

local function valuesOf(rows, ids)
  local values = {}
  for from = 1, #ids, 1000 do
    local part = call('HMGET', rows, unpack(ids, from, math.min(from + 999, #ids)))
    for i = 1, #part do values[from + i - 1] = part[i] end
  end
  return values
end

local function readPins() return cjson.decode(call('HGET', HEAD, 'pins') or '{}') end
`;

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

const reading = (body: string): Script =>
  script('reads', `${PRELUDE} checkHead() local function run() ${body} end return { stamp(), run() }`);

const writing = (access: 'writes' | 'frees', body: string): Script =>
  script(
    access,
    `${PRELUDE} ${WRITING} local function run() ${body} end local it = run() return { stamp(), it }`,
  );

export const HEAD: Script = reading(`return call('HGETALL', HEAD)`);

/**
 * Takes a number of bytes. `within` gives the rows, or nothing once all the values that it has met are over that.
 * A value of 32 bytes or fewer may be a number, which does not count.
 */
const WITHIN = `
  local room = tonumber(take())
  local function within(rows, ids)
    local values = {}
    for from = 1, #ids, 64 do
      for i, row in ipairs(call('HMGET', rows, unpack(ids, from, math.min(from + 63, #ids)))) do
        local size = row and #row > 32 and (string.find(row, '\\n', 1, true) or #row + 1) - 1 or 0
        if size > 32 then room = room - size end
        if room < 0 then return false end
        values[from + i - 1] = row
      end
    end
    return values
  end`;

/** Bytes, table, list of ids. */
export const GET: Script = reading(`${WITHIN} local rows = open(take()); return within(rows, takeList())`);

/** Bytes, table, then any number of: lower bound, upper bound, limit. */
export const RANGES: Script = reading(`${WITHIN}
  local rows, order = open(take())
  local found = {}
  while at < #ARGV do
    local ids = call('ZRANGEBYLEX', order, take(), take(), 'LIMIT', 0, take())
    local values = within(rows, ids)
    if not values then return false end
    found[#found + 1] = { ids, values }
  end
  return found`);

/**
 * Table, lower bound, bytes. Gives parts of the first txid there, as far as the one that reaches the bytes, and the id
 * of that txid's next part.
 */
export const PARTS: Script = reading(`
  local rows, order = open(take())
  local min, room = take(), tonumber(take())
  local ids, values = {}, {}
  local id = call('ZRANGEBYLEX', order, min, '+', 'LIMIT', 0, 1)[1]
  local max = id and '(' .. string.sub(id, 1, 16) .. ':'
  while id and (room > 0 or #ids == 0) do
    ids[#ids + 1] = id
    values[#ids] = call('HGET', rows, id)
    room = room - #values[#ids]
    id = call('ZRANGEBYLEX', order, '(' .. id, max, 'LIMIT', 0, 1)[1]
  end
  return { { ids, values }, id or false }`);

/** Table, two bounds, limit. Gives the ids, and the summed length of their rows. */
export const LENGTHS: Script = reading(`
  local rows, order = open(take())
  local ids, bytes = call('ZRANGEBYLEX', order, take(), take(), 'LIMIT', 0, take()), 0
  for _, id in ipairs(ids) do bytes = bytes + call('HSTRLEN', rows, id) end
  return { ids, bytes }`);

/** Table, lower bound, limit, bytes. Gives the rows as far as the one that reaches either, and 1 if more may follow. */
export const STRETCH: Script = reading(`
  local rows, order = open(take())
  local min, limit, room = take(), take(), tonumber(take())
  local all = call('ZRANGEBYLEX', order, min, '+', 'LIMIT', 0, limit)
  local ids, values = {}, {}
  for from = 1, #all, 64 do
    for _, row in ipairs(call('HMGET', rows, unpack(all, from, math.min(from + 63, #all)))) do
      ids[#ids + 1] = all[#ids + 1]
      values[#ids] = row
      room = room - #row
      if room <= 0 then return { { ids, values }, 1 } end
    end
  end
  return { { ids, values }, #all == tonumber(limit) and 1 or 0 }`);

/** Table, the command that gives the direction, its two bounds, limit. */
export const IDS: Script = reading(`
  local _, order = open(take())
  return call(take(), order, take(), take(), 'LIMIT', 0, take())`);

/** Table, upper bound, limit. */
export const BACKWARDS: Script = reading(`
  local rows, order = open(take())
  local ids = call('ZREVRANGEBYLEX', order, take(), '-', 'LIMIT', 0, take())
  return { ids, valuesOf(rows, ids) }`);

/** Table, number. Gives the rows that start with a higher number. */
export const ABOVE: Script = reading(`
  local rows = open(take())
  local least, found = tonumber(take()), {}
  for _, row in ipairs(call('HVALS', rows)) do
    if tonumber(string.match(row, '^%d+')) > least then found[#found + 1] = row end
  end
  return found`);

/**
 * Pin, table, lower bound, upper bound, limit. Gives a stretch of rows as they are, what those that changed were
 * when the pin was set, and the stretch's last id if more may follow.
 */
export const PAGE: Script = reading(`
  local pin, name, min, max, limit = take(), take(), take(), take(), tonumber(take())
  local rows, order = open(name)
  local ids = call('ZRANGEBYLEX', order, min, max, 'LIMIT', 0, limit)
  local last, oldIds, old = ids[limit], {}, {}
  if pin ~= '' then
    if not readPins()[pin] then fail('UNPINNED') end
    local oldRows, oldOrder = open('pin:' .. pin)
    local function within(bound)
      if bound == '+' then return '(' .. name .. '\\1' end
      return string.sub(bound, 1, 1) .. name .. '\\0' .. string.sub(bound, 2)
    end
    oldIds = call('ZRANGEBYLEX', oldOrder, within(min), within(last and '[' .. last or max), 'LIMIT', 0, limit)
    old = valuesOf(oldRows, oldIds)
    for i, id in ipairs(oldIds) do oldIds[i] = string.sub(id, #name + 2) end
    if oldIds[limit] then
      last = oldIds[limit]
      ids = call('ZRANGEBYLEX', order, min, '[' .. last)
    end
  end
  return { { ids, valuesOf(rows, ids) }, { oldIds, old }, last or false }`);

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
