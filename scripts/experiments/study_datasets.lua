-- The latent model on Taylor vortices, on 3D rings, and on a Kármán street at viscosities that it never saw.
local cycles = require("neap.validation.measures").cycles
local neap = require "neap"
local study = require "neap.study"

---The frequency of the sideways velocity in the middle of the wake, over the second half of some frames.
local function shedding(frames, dt)
  local rows, columns = frames:size(2), frames:size(3)
  local wake = frames:select(4, 2):select(3, math.ceil(0.42 * columns)):select(2, math.ceil(rows / 2))
  local found = cycles(wake:slice(1, math.ceil(#wake / 2), #wake):totable(), dt)
  return found.count > 0 and 1 / found.period or 0
end

---The true frequency at each unseen viscosity, and each seed's.
local function frequencies(settings)
  local data, found = neap.dataset(settings.data), {}
  for sequence = data.sequences - 1, data.sequences do
    local viscosity, velocity, predicted = data:params().viscosity[sequence], data:read("velocity", sequence), {}
    for i, trial in ipairs(settings[1].trials) do
      local model = neap.model(trial.path .. "/model.h5"):with { viscosity = viscosity }
      local state, frames = model:initial { velocity = velocity[1] }, { velocity[1] }
      for frame = 2, data.frames do
        state = model:step(state)
        frames[frame] = state.velocity:tensor()
      end
      predicted[i] = shedding(neap.stack(frames), data.dt)
    end
    found[("re=%.0f"):format(0.2 / viscosity)] = { truth = shedding(velocity, data.dt), models = predicted }
  end
  return found
end

return neap.experiment {
  params = study.PARAMETERS,
  run = function(p, run)
    local results = {}
    for _, scene in ipairs { "karman", "taylor_vortices", "leapfrog3d" } do
      local settings = study.sweep(p, scene)
      results[scene] = study.compare(run, settings)
      results[scene].hertz = scene == "karman" and frequencies(settings) or nil
      study.draw_frames(run, settings)
    end
    return results
  end,
}
