import { script, type Script } from '../../io/redis/connection.ts';

/** The txid that KEYS[1] holds in the field ARGV[1]. A replica, which may be behind, refuses it. */
export const HELD: Script = script('frees', `return redis.call('HGET', KEYS[1], ARGV[1])`);

/**
 * KEYS[1] is the hash of txids, and ARGV starts with the sink's field in it and a token. A delivery in parts keeps
 * their commands in further fields of that hash, which the user may write for certain. They belong to one token.
 */
const STAGING = `
local call = redis.call
local STAGED = ARGV[1] .. ' staged'
local token, count = string.match(call('HGET', KEYS[1], STAGED) or '', '^(%S+) (%d+)$')
count = tonumber(count) or 0

local function discard()
  if not token then return end
  for part = 0, count - 1 do call('HDEL', KEYS[1], STAGED .. ' ' .. part) end
  call('HDEL', KEYS[1], STAGED)
end`;

/** ARGV goes on with the txid, and the least txid that the field must hold already. */
const IS_DUE = `
local held = tonumber(call('HGET', KEYS[1], ARGV[1]) or 0)
if held >= tonumber(ARGV[3]) then return { 'seen' } end
if held < tonumber(ARGV[4]) then return { 'lost', held } end`;

/** Starts a delivery in parts, in place of any that was abandoned. A full server runs it too. */
export const BEGIN: Script = script(
  'frees',
  `${STAGING} ${IS_DUE}
discard()
call('HSET', KEYS[1], STAGED, ARGV[2] .. ' 0')
return { 'staged' }`,
);

/** ARGV goes on with the number of parts so far, and the next part's commands. */
export const STAGE: Script = script(
  'writes',
  `${STAGING} ${IS_DUE}
if token ~= ARGV[2] or count ~= tonumber(ARGV[5]) then return { 'displaced' } end
call('HSET', KEYS[1], STAGED .. ' ' .. count, cmsgpack.pack(ARGV), STAGED, token .. ' ' .. count + 1)
return { 'staged' }`,
);

export const ABANDON: Script = script('frees', `${STAGING} if token == ARGV[2] then discard() end`);

/**
 * Runs a delivery's commands and records its txid. Redis does not roll a script back, so the commands are first
 * played through against the keys' types, their counters and the user's rights, and run only if none can fail.
 *
 * ARGV is as for `STAGE`, with each command as its length and its arguments. The staged parts come before its own.
 */
export const DELIVER: Script = script(
  'writes',
  `${STAGING} ${IS_DUE}
local staged = tonumber(ARGV[5])
if staged > 0 and (token ~= ARGV[2] or count ~= staged) then return { 'displaced' } end
if token and not redis.acl_check_cmd('HDEL', KEYS[1], STAGED) then
  return redis.error_reply('NOPERM this user may not run HDEL on ' .. KEYS[1])
end
if not redis.acl_check_cmd('HSET', KEYS[1], ARGV[1], ARGV[3]) then
  return redis.error_reply('NOPERM this user may not run HSET on ' .. KEYS[1])
end

local TYPES = {
  XADD = 'stream', HSET = 'hash', HDEL = 'hash', HINCRBY = 'hash', INCRBY = 'string', RPUSH = 'list',
  SADD = 'set', SREM = 'set', ZADD = 'zset', ZINCRBY = 'zset', ZREM = 'zset',
}
local REMOVES = { HDEL = true, SREM = true, ZREM = true }
local keys = {}

-- Lua's numbers are doubles, so the limit lies far enough inside 64 bits to cover their rounding.
local function add(value, by)
  if type(value) == 'string' and value ~= '0' and not string.find(value, '^%-?[1-9]%d*$') then
    return nil, 'it does not hold a whole number'
  end
  local before = tonumber(value or 0)
  local sum = before + tonumber(by)
  if math.abs(before) < 9.2e18 and math.abs(sum) < 9.2e18 then return sum end
  return nil, 'its number would pass 9.2e18'
end

local function isFull(stream)
  local info = call('XINFO', 'STREAM', stream)
  for i = 1, #info, 2 do
    if info[i] == 'last-generated-id' then return string.find(info[i + 1], '^18446744073709551615%-') end
  end
end

local function try(list, first, last)
  local command, name = list[first], list[first + 1]
  if name == KEYS[1] then return 'that key holds the txids' end
  local key = keys[name]
  if not (key and key.allowed[command]) and not redis.acl_check_cmd(unpack(list, first, last)) then
    return "the user's ACL rules forbid it"
  end
  if not key then
    key = { type = call('TYPE', name).ok, stored = true, allowed = {}, fields = {} }
    keys[name] = key
  end
  if command == 'XADD' and not key.allowed.XADD and key.stored and key.type == 'stream' and isFull(name) then
    return 'the stream has no ids left'
  end
  key.allowed[command] = true

  local wanted, problem = TYPES[command], nil
  if wanted and key.type ~= wanted then
    if key.type ~= 'none' then return 'the key holds a ' .. key.type .. ', not a ' .. wanted end
    if not REMOVES[command] then key.type = wanted end
  end
  local argument = list[first + 2]
  if command == 'DEL' or command == 'SET' then
    key.type, key.value = 'none', false
    if command == 'SET' then key.type, key.value = 'string', argument end
    key.stored, key.fields = false, {}
  elseif command == 'INCRBY' then
    if key.value == nil then key.value = call('GET', name) end
    key.value, problem = add(key.value, argument)
  elseif command == 'HSET' or command == 'HDEL' then
    key.fields[argument] = command == 'HSET' and list[first + 3]
  elseif command == 'HINCRBY' then
    local value = key.fields[argument]
    if value == nil then value = key.stored and call('HGET', name, argument) end
    key.fields[argument], problem = add(value, list[first + 3])
  end
  return problem
end

local function each(act)
  for part = 0, staged do
    local list = part < staged and cmsgpack.unpack(call('HGET', KEYS[1], STAGED .. ' ' .. part)) or ARGV
    local at, number = 6, 0
    while at <= #list do
      local last = at + list[at]
      local problem = act(list, at + 1, last)
      if problem then return { 'refused', part, number, problem } end
      at, number = last + 1, number + 1
    end
  end
end

local refusal = each(try)
if refusal then return refusal end
keys = nil
each(function(list, first, last) call(unpack(list, first, last)) end)
discard()
call('HSET', KEYS[1], ARGV[1], ARGV[3])
return { 'written' }`,
);

export type Verdict =
  | ['written' | 'seen' | 'staged' | 'displaced']
  | ['lost', held: number]
  | ['refused', part: number, command: number, why: string];
