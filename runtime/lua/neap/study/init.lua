-- Studies of the latent world model: sweeps of `neap world_model` over a few settings and several seeds. All studies
-- keep their data and trials in one store, so none is made twice, and trials share autoencoders where they can.

local errors = require "neap.errors"
local figures = require "neap.study.figures"
local params = require "neap.params"
local plans = require "neap.sweep.plan"
local sizes = require "neap.study.sizes"
local sweep = require "neap.sweep"
local text = require "neap.text"
local tree = require "neap.tree"

local study = { plot_losses = figures.losses, plot_latent_error = figures.latent_error, draw_frames = figures.frames }

study.PARAMETERS = {
  preset = params.param { "quick", choices = sizes.PRESETS, help = "seconds, minutes, or the paper's sizes and days" },
  seeds = params.param { 3, type = "integer", min = 1, help = "how many train each setting" },
  store = params.param { "runs/studies", type = "path", help = "the folder of the data and trials that studies share" },
}

-- Options that leave the autoencoder as it is.
local INTEGRATOR_ONLY = { window = true, loss = true }

local COMPARED = { "error_50", "error", "correlated_frames", "autoencoder_error" }

---@class neap.Setting
---@field label string as in "loss=delta window=5"
---@field values table<string, any>
---@field trials { path: string, results: table<string, any> }[] one for each seed

---@class neap.Study: { [integer]: neap.Setting }
---@field scene string
---@field data string its dataset

---Runs `neap world_model` with each of these sets of parameters, crossed with the lists.
local function trials_of(out, fixed, vary)
  local rows = sweep.run("world_model", { out = out, params = fixed, vary = vary, report = false, retry = true })
  for _, row in ipairs(rows) do
    errors.check(row.status == "ok", "%s/%s failed: %s", out, row.folder, row.failure)
  end
  return rows
end

local function without(values, names)
  local rest = tree.merge(values)
  for name in pairs(names) do
    rest[name] = nil
  end
  return rest
end

---Trains a model for each setting and seed, on a scene's dataset.
---@param p table the study's parameters
---@param scene string
---@param vary (table<string, any[]>|fun(usual: table): table<string, any[]>)? lists of `neap world_model`'s parameters
---@return neap.Study
function study.sweep(p, scene, vary)
  local folder, seeds = ("%s/%s"):format(p.store, p.preset), {}
  local usual, out = sizes.prepare(folder, scene, p.preset), folder .. "/" .. scene
  local lists = (type(vary) == "function" and vary(usual) or vary or {}) --[[@as table]]
  for i = 1, math.min(p.seeds, sizes.most_seeds(scene, p.preset)) do
    seeds[i] = p.seed + i - 1
  end
  local result = { scene = scene, data = usual.data }
  for i, values in ipairs(plans.cross({ {} }, lists)) do
    local words, needs_its_own = {}, false
    for j, name in ipairs(tree.keys(values)) do
      words[j], needs_its_own =
        name .. "=" .. params.format(values[name]),
        needs_its_own or INTEGRATOR_ONLY[name] and values[name] ~= usual[name]
    end
    result[i] = { label = #words > 0 and table.concat(words, " ") or scene, values = values, trials = {} }
    for j, row in ipairs(trials_of(out, tree.merge(usual, without(values, INTEGRATOR_ONLY)), { seed = seeds })) do
      if needs_its_own then
        local reuse = { autoencoder = ("%s/%s/model.h5"):format(out, row.folder), seed = seeds[j] }
        row = trials_of(out, tree.merge(usual, values, reuse), {})[1]
      end
      result[i].trials[j] = { path = out .. "/" .. row.folder, results = row }
    end
  end
  return result
end

---The mean of a result over a setting's seeds, and its least and greatest values.
---@param setting neap.Setting
---@param name string
---@return { mean: number, low: number, high: number }
function study.spread(setting, name)
  local found = { mean = 0, low = math.huge, high = -math.huge }
  for _, trial in ipairs(setting.trials) do
    local value = trial.results[name]
    found.mean = found.mean + value / #setting.trials
    found.low, found.high = math.min(found.low, value), math.max(found.high, value)
  end
  return found
end

---Adds a table of each setting's decoded rollout errors to the report, and returns the same
---figures as results.
---@param run neap.Run
---@param settings neap.Study
---@return table<string, table>
function study.compare(run, settings)
  local results, rows = {}, {}
  for i, setting in ipairs(settings) do
    local spreads = {}
    rows[i], results[setting.label] = { setting.label }, spreads
    for j, name in ipairs(COMPARED) do
      local found = study.spread(setting, name)
      spreads[name] = found
      rows[i][j + 1] = ("%s (%s to %s)"):format(
        text.rounded(found.mean, 3),
        text.rounded(found.low, 3),
        text.rounded(found.high, 3)
      )
    end
  end
  for _, baseline in ipairs { "nearest", "mean", "persistence" } do
    local found = settings[#settings].trials[1].results
    results[baseline] = { error_50 = found[baseline .. "_error_50"], error = found[baseline .. "_error"] }
    rows[#rows + 1] = { baseline, results[baseline].error_50, results[baseline].error, "", "" }
  end
  local title = ("%s: rollouts of unseen sequences, as the mean and range over seeds"):format(settings.scene)
  run.report:table(title, { "setting", unpack(COMPARED) }, rows)
  return results
end

---Compares the settings of one choice on both of the studies' scenes, with their latent errors and their frames.
---@param p table<string, any>
---@param run neap.Run
---@param vary table<string, any[]>
---@return table results by scene
function study.on_both_scenes(p, run, vary)
  local results = {}
  for _, scene in ipairs { "moving_source", "leapfrog" } do
    local settings = study.sweep(p, scene, vary)
    results[scene] = study.compare(run, settings)
    results[scene].latent_error = study.plot_latent_error(run, settings)
    study.draw_frames(run, settings)
  end
  return results
end

return study
