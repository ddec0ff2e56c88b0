-- An exact solution of the Navier-Stokes equations (Walsh 1992): a periodic mix of eddies that drifts in a stream.

local clock = require("neap.native.host").clock
local neap = require "neap"

local eddies = {}

local sin, cos, VISCOSITY, SECONDS = math.sin, math.cos, 0.005, 2

---@param t number
---@return fun(x: number, y: number): number, number
local function exact(t)
  local decay = math.exp(-25 * VISCOSITY * t)
  return function(x, y)
    x, y = x - t, y - 0.3 * t
    return 1 + decay * (cos(3 * x) * cos(4 * y) + sin(5 * y)),
      0.3 + decay * (0.75 * sin(3 * x) * sin(4 * y) + cos(5 * x))
  end
end

---@param cells integer
---@return neap.Fluid
local function box(cells)
  return neap.fluid { size = { 2 * math.pi, 2 * math.pi }, cells = { cells, cells }, dt = 1, boundary = "periodic" }
end

---The relative L2 error of anyone's last frame.
---@param frame neap.Tensor
---@return number
function eddies.error(frame)
  local truth = box(frame:size(1)):initial({ velocity = exact(SECONDS) }).velocity:tensor()
  return math.sqrt((((frame - truth) ^ 2):sum() / (truth ^ 2):sum()):item())
end

---Prints the seconds of the quickest of three runs, and saves the last frame.
---@param method string
---@param cells integer
---@param steps integer
---@param out string
function eddies.run(method, cells, steps, out)
  local world = box(cells):with { method = method, dt = SECONDS / steps, cfl = math.huge, viscosity = VISCOSITY }
  local first, least, state = world:initial { velocity = exact(0) }, math.huge, nil
  for _ = 1, 3 do
    local start = clock()
    state = first
    for _ = 1, steps do
      state = world:step(state)
    end
    least = math.min(least, clock() - start)
  end
  neap.save(out, { velocity = state.velocity:tensor() })
  print(least)
end

return eddies
