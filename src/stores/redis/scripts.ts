// The server's side of the store. A state is a head, which is a hash, and any number of tables. A table is a hash of
// rows and a sorted set of their ids. The head records each table's size, so a key that was evicted is noticed.
// KEYS[1] is the head. ARGV starts with the revision, txid and lineage that the caller has already seen.
// The scripts here only read. The others are in writing-scripts.ts.
import { script, type Script } from '../../io/redis/connection.ts';

/** A change to the keys, or to what text-rows.ts puts in them, raises this and migrates the old form. */
export const FORMAT = 1;

export const PRELUDE: string = `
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

const reading = (body: string): Script =>
  script('reads', `${PRELUDE} checkHead() local function run() ${body} end return { stamp(), run() }`);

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
