-- Long jobs are killed, or run out of disk or memory, at moments that a seed draws from all their writes and
-- allocations. What they had finished must stay, and the same command must end with the same files as an unbroken one.
-- NEAP_MOMENTS sets how many moments each job and fault gets.
local Workspace = require "workspace"
local caches = require "caches"
local ffi = require "ffi"
local support = require "support"

local MOMENTS = tonumber(os.getenv "NEAP_MOMENTS") or 2
local PRELOAD = support.program:match ".*/" .. "tests/c/libfaults.so"

local SMOKE = "moving_source cells=16x16 frames=6"
local TRAINING = "filters=4 hidden=8 window=2 code=4 autoencoder_steps=3 integrator_steps=3"

-- `finished` matches the files that are never written again.
local JOBS = {
  { "a dataset", "dataset " .. SMOKE .. " --sequences 3 --out out/d.h5" },
  { "a compressed dataset", "dataset " .. SMOKE .. " --sequences 3 --compress --out out/d.h5" },
  { "a dataset of particles", "dataset dam cells=16x8 frames=3 --sequences 2 --out out/d.h5" },
  { "a scene", SMOKE .. " --out out", finished = "result" },
  { "training", "world_model data=../data.h5 " .. TRAINING .. " --out out", finished = "result" },
  { "a sweep", "sweep " .. SMOKE .. " seed=1..2 --jobs 1 --retry --out out", finished = "result%.json" },
  { "retiming", "retime ../in/#.vdb out/#.vdb --speed 1/2", finished = "%.vdb$" },
}

local function list(space, folder)
  local names = {}
  for name in space:run(("cd %s && find . -type f | sort"):format(folder)):gmatch "[^\n]+" do
    names[#names + 1] = name:sub(3)
  end
  return names
end

-- Returns the status, what was said, and how many calls could have failed.
local function run_with_fault(space, folder, words, fault, moment)
  space:write("count", ("\0"):rep(8))
  local settings = ("FAULT=%s FAULT_AT=%d FAULT_COUNT=%s"):format(fault, moment, support.quote(space:path "count"))
  -- Through a pipe, which takes the message even when files take nothing.
  local line =
    'mkdir %s && cd %s && { NEAP_CHECKPOINT_SECONDS=0 %s LD_PRELOAD=%s neap %s; echo "status $?"; } 2>&1 | cat'
  local said, status =
    space:run(line:format(folder, folder, settings, support.quote(PRELOAD), words)):match "^(.*)status (%d+)\n$"
  local count = space:read "count"
  return tonumber(status), said, tonumber(ffi.cast("const long *", count)[0])
end

-- What must be equal in two runs. Reports and logs hold times, and a VDB file starts with a random name.
local function contents(space, path)
  return (path:find "%.html$" or path:find "%.log$") and "" or space:read(path):sub(path:find "%.vdb$" and 60 or 1)
end

local function inodes(space, folder, pattern)
  local found = {}
  for inode, name in space:run(("find %s -type f -printf '%%i%%T@ %%p\\n'"):format(folder)):gmatch "(%S+) ([^\n]+)" do
    found[name] = pattern and name:find(pattern) and not name:find "tmp$" and inode or nil
  end
  return found
end

local function check_moment(space, job, words, fault, moment)
  local status, said = run_with_fault(space, "cut", words, fault, moment)
  local where = ("%s at call %d: status %d\n%s"):format(fault, moment, status, said)
  assert(status == 0 or status == 1 or fault == "kill" and status == 137, where)
  assert(status ~= 1 or fault == "kill" or said:find(fault == "disk" and "File too large" or "out of memory"), where)
  local finished = inodes(space, "cut", job.finished)
  local ok, problem = pcall(function()
    space:run("cd cut && neap " .. words)
    assert.equal(table.concat(list(space, "whole"), " "), table.concat(list(space, "cut"), " "))
    for _, name in ipairs(list(space, "whole")) do
      assert(contents(space, "whole/" .. name) == contents(space, "cut/" .. name), name .. " differs")
    end
    for name, inode in pairs(inodes(space, "cut", job.finished)) do
      assert((finished[name] or inode) == inode, name .. " was made again")
    end
  end)
  space:run "rm -r cut"
  assert(ok, where .. "\n" .. tostring(type(problem) == "table" and problem.message or problem))
  return status ~= 0
end

describe("after a fault,", function()
  local space
  setup(function()
    space = Workspace.new()
    space:run("neap dataset " .. SMOKE .. " --sequences 4 --out data.h5")
    caches.write(space:path "in/%d.vdb", 1, 3)
  end)

  for _, job in ipairs(JOBS) do
    for _, fault in ipairs { "kill", "disk", "memory" } do
      it(("%s goes on to the same files: %s"):format(job[1], fault), function()
        local words, stopped = job[2] .. " --threads 1 --resume", 0
        space:run "rm -rf whole cut"
        local status, said, calls = run_with_fault(space, "whole", words, fault, 2 ^ 30)
        assert(status == 0 and calls > 0, said)
        local moments = math.min(MOMENTS, calls)
        math.randomseed(#job[1])
        for i = 1, moments do
          local moment = math.ceil((i - math.random()) * calls / moments)
          stopped = stopped + (check_moment(space, job, words, fault, moment) and 1 or 0)
        end
        assert.is_true(stopped > 0)
      end)
    end
  end
end)
