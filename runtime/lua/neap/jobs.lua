-- Runs of this program, in other processes: side by side here, or as a Slurm job array.

local disk = require "neap.disk"
local errors = require "neap.errors"
local host = require "neap.native.host"
local inherited = require("neap.debug.running").inherited
local process = require "neap.native.process"
local progress = require "neap.progress"
local system = require "neap.native.system"
local text = require "neap.text"

local jobs = {}

local POLL_SECONDS, TAIL_BYTES = 0.002, 4096

-- Slurm's default limit on an array's indices.
local MOST_TASKS = 1000

---@class neap.Job
---@field words string[] the arguments
---@field log string
---@field ended fun(problem: string?) not called for a job that Ctrl-C stopped

---@param words string[]
---@return string[]
local function command_of(words)
  local command = { system.real_path "/proc/self/exe", unpack(words) }
  for _, flag in ipairs(inherited) do
    command[#command + 1] = flag
  end
  return command
end

---The line of a log that says what went wrong.
---@param path string
---@return string?
local function last_words(path)
  local file, last = disk.open(path, "rb"), nil
  file:seek("set", math.max(0, file:seek "end" - TAIL_BYTES))
  for line in (file:read "*a" or ""):gmatch "[^\r\n]+" do
    last = line:find "^%S" and line or last
  end
  file:close()
  return last and text.printable(last)
end

---Whether it has ended, and what went wrong.
---@param running { job: neap.Job, process: neap.Process, deadline: number }
---@param timeout number?
---@return boolean
---@return string?
local function check(running, timeout)
  local status, signal = running.process:ending()
  if not status and host.clock() > running.deadline then
    running.process:kill()
    return true, ("timed out after %s s"):format(timeout)
  elseif status == 0 or not status then
    return status == 0
  end
  return true, signal and "ended by a signal: " .. signal or last_words(running.job.log) or "exit status " .. status
end

local function run_all(list, limits, active)
  local meter, started, done, stopping = progress.new(limits.label, #list), 0, 0, false
  while done < started or started < #list and not stopping do
    while started - done < limits.jobs and started < #list and not host.interrupted() do
      started = started + 1
      local job = list[started]
      local deadline = host.clock() + (limits.timeout or math.huge)
      active[started] = { job = job, process = process.start(command_of(job.words), job.log), deadline = deadline }
    end
    host.sleep(POLL_SECONDS)
    local must_stop = host.interrupted() and not stopping
    stopping = stopping or must_stop
    for place, running in pairs(active) do
      local has_ended, problem = check(running, limits.timeout)
      if has_ended then
        active[place], done = nil, done + 1
        if not (stopping and problem) then
          running.job.ended(problem)
        end
      elseif must_stop then
        running.process:interrupt()
      end
    end
    meter:update(done)
  end
  if stopping then
    error("interrupted", 0)
  end
  meter:finish()
end

---Runs jobs here. Ctrl-C is passed on to them, and raised once they have saved and stopped.
---@param list neap.Job[]
---@param limits { label: string, jobs: integer, timeout: number? }
function jobs.run(list, limits)
  local active, was_deferred = {}, host.defer_interrupts(true)
  local ok, problem = pcall(run_all, list, limits, active)
  for _, running in pairs(active) do
    running.process:kill()
  end
  host.defer_interrupts(was_deferred)
  if not ok then
    error(problem, 0)
  end
end

---@param commands string[][]
---@param tasks integer
---@return string
local function batch_script(commands, tasks)
  local lines = { "#!/bin/sh", ("cd %s || exit"):format(text.shell_word(system.real_path ".")), "status=0" }
  lines[#lines + 1] = 'case "$SLURM_ARRAY_TASK_ID" in'
  for task = 1, tasks do
    lines[#lines + 1] = task .. ")"
    for i = task, #commands, tasks do
      local words = command_of(commands[i])
      for place, word in ipairs(words) do
        words[place] = text.shell_word(word)
      end
      lines[#lines + 1] = ('  %s --threads "${SLURM_CPUS_PER_TASK:-1}" || status=1'):format(table.concat(words, " "))
    end
    lines[#lines + 1] = "  ;;"
  end
  return table.concat(lines, "\n") .. "\nesac\nexit $status\n"
end

---Runs a program to its end, unless Ctrl-C comes first.
---@param words string[]
---@param log string
---@return integer? status
local function wait_for(words, log)
  local running = process.start(words, log)
  while not (running:ending() or words[1] == "sbatch" and host.interrupted()) do
    host.sleep(0.05)
  end
  local status = running:ending()
  running:kill()
  return status
end

---Runs commands as a job array, and waits for it. Ctrl-C cancels it. The batch script and the logs stay in the folder.
---@param commands string[][] the arguments of each
---@param folder string
---@param limits { jobs: integer?, threads: integer? } the most tasks at once, and the cores of each
---@return boolean whether every task succeeded
function jobs.slurm(commands, folder, limits)
  system.make_folder(folder)
  folder = system.real_path(folder)
  errors.check(not folder:find "\\", "Slurm cannot write its logs in %s, whose name has a backslash", folder)
  local tasks, log = math.min(#commands, MOST_TASKS), folder .. "/sbatch.log"
  disk.write(folder .. "/batch.sh", batch_script(commands, tasks))
  local words = {
    "sbatch",
    "--wait",
    "--job-name=neap",
    "--output=" .. folder:gsub("%%", "%%%%") .. "/task-%a.log",
    ("--array=1-%d%s"):format(tasks, limits.jobs and "%" .. limits.jobs or ""),
    "--cpus-per-task=" .. (limits.threads or 1),
    -- Slurm refuses a script of over 4 MB, which some 20,000 trials make. So it is given only the path.
    "--wrap=exec sh " .. text.shell_word(folder .. "/batch.sh"),
  }
  progress.say("waiting for %s on Slurm; logs in %s", text.count(tasks, "task"), folder)
  local was_deferred = host.defer_interrupts(true)
  local status = wait_for(words, log)
  local id = disk.read(log):match "Submitted batch job (%d+)"
  if id and not status then
    wait_for({ "scancel", id }, folder .. "/scancel.log")
  end
  host.defer_interrupts(was_deferred)
  if not status then
    error("interrupted", 0)
  end
  errors.check(id, "Slurm did not take the job: %s", last_words(log) or "sbatch said nothing")
  return status == 0
end

return jobs
