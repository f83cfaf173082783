import { script, type Script } from '../../io/redis/connection.ts';

/** The txid that KEYS[1] holds in the field ARGV[1]. A replica, which may be behind, refuses it. */
export const HELD: Script = script('frees', `return redis.call('HGET', KEYS[1], ARGV[1])`);

/**
 * Runs a delivery's commands and records its txid. Redis does not roll a script back, so the commands are first
 * played through against the keys' types, their counters and the user's rights, and run only if none can fail.
 *
 * KEYS[1] is the hash of txids. ARGV is the sink's field in it, the txid, the least txid that it must hold already,
 * and then each command as its length and its parts. Gives a verdict, and for a refusal the command's number and why.
 */
export const DELIVER: Script = script(
  'writes',
  `
local call = redis.call
local held = tonumber(call('HGET', KEYS[1], ARGV[1]) or 0)
if held >= tonumber(ARGV[2]) then return { 'seen' } end
if held < tonumber(ARGV[3]) then return { 'lost', held } end
if not redis.acl_check_cmd('HSET', KEYS[1], ARGV[1], ARGV[2]) then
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

local function try(first, last)
  local command, name = ARGV[first], ARGV[first + 1]
  if name == KEYS[1] then return 'that key holds the txids' end
  local key = keys[name]
  if not (key and key.allowed[command]) and not redis.acl_check_cmd(unpack(ARGV, first, last)) then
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
  local argument = ARGV[first + 2]
  if command == 'DEL' or command == 'SET' then
    key.type, key.value = 'none', false
    if command == 'SET' then key.type, key.value = 'string', argument end
    key.stored, key.fields = false, {}
  elseif command == 'INCRBY' then
    if key.value == nil then key.value = call('GET', name) end
    key.value, problem = add(key.value, argument)
  elseif command == 'HSET' or command == 'HDEL' then
    key.fields[argument] = command == 'HSET' and ARGV[first + 3]
  elseif command == 'HINCRBY' then
    local value = key.fields[argument]
    if value == nil then value = key.stored and call('HGET', name, argument) end
    key.fields[argument], problem = add(value, ARGV[first + 3])
  end
  return problem
end

local at, number = 4, 0
while at <= #ARGV do
  local last = at + ARGV[at]
  local problem = try(at + 1, last)
  if problem then return { 'refused', number, problem } end
  at, number = last + 1, number + 1
end

at = 4
while at <= #ARGV do
  local last = at + ARGV[at]
  call(unpack(ARGV, at + 1, last))
  at = last + 1
end
call('HSET', KEYS[1], ARGV[1], ARGV[2])
return { 'written' }`,
);

export type Verdict =
  ['written' | 'seen'] | ['lost', held: number] | ['refused', command: number, why: string];
