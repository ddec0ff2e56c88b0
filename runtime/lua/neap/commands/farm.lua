-- What the commands that can be spread over machines share: --shard and --slurm.

local errors = require "neap.errors"
local failure = require "neap.failure"
local jobs = require "neap.jobs"

local farm = {}

local PARTS = 16

---@type neap.Flag
farm.SHARD = { "--shard", value = "I/N", help = "only the Ith of N parts, counting from 1" }

---@type neap.Flag
farm.SLURM = { "--slurm", help = "submit a job array, wait for it, and gather its results" }

---@type neap.Flag
farm.JOBS = { "--jobs", value = "N", help = ("with --slurm, how many parts (default %d)"):format(PARTS) }

---@param call neap.Call
---@return integer[]? shard the part, and their count
function farm.shard(call)
  local word = call.flags.shard
  if not word then
    return nil
  end
  local part, count = word:match "^(%d+)/(%d+)$"
  part, count = tonumber(part), tonumber(count)
  if not (part and part >= 1 and part <= count) then
    failure.refuse("--shard must be a part and their count, from 1, such as 1/8, but is '%s'", word)
  elseif call.flags.slurm then
    failure.refuse "--slurm makes its own shards, so it cannot go with --shard"
  end
  return { part, count }
end

---@param call neap.Call
function farm.check_jobs(call)
  if call.flags.jobs and not call.flags.slurm then
    failure.refuse "--jobs goes with --slurm; here --threads says how many cores to use"
  end
end

---With --slurm, runs the command's shards as a job array. Running it whole afterwards gathers them.
---@param name string the command's
---@param call neap.Call
---@param folder string for the batch script and the logs
---@param most integer parts that can have work
function farm.spread(name, call, folder, most)
  if not call.flags.slurm then
    return
  end
  local words, commands, count = { name }, {}, math.min(call.flags.jobs or PARTS, most)
  for i, word in ipairs(call.words) do
    local flag = word:match "^%-%-(%l+)" or (call.words[i - 1] or ""):match "^%-%-(%l+)$"
    words[#words + 1] = not (word == "--slurm" or flag == "jobs" or flag == "threads") and word or nil
  end
  for part = 1, count do
    commands[part] = { unpack(words) }
    table.insert(commands[part], ("--shard=%d/%d"):format(part, count))
  end
  local succeeded = jobs.slurm(commands, folder, { threads = call.flags.threads })
  errors.check(succeeded, "a Slurm task failed: its log is in %s, and the same command does what is missing", folder)
end

return farm
