-- Stick figures of a model's motion, side by side.

local native = require "neap.native.render"
local render = require "neap.render"
local tensor = require "neap.native.tensor"

local drawing = {}

local WIDTH, HEIGHT, BORDER, MOST_FPS = 400, 280, 14, 20

-- Three dimensions are seen from in front of +z, a little from +x and from above.
local VIEW = { { 0.87, -0.13 }, { 0, 0.97 }, { -0.5, -0.22 } }

local COLOURS = { { 0.15, 0.39, 0.79 }, { 0.89, 0.44, 0.11 } }
local GHOST, TRAIL = { 0.72, 0.8, 0.72 }, { 0.8, 0.8, 0.82 }

---A function that takes points to pixels, so that all of these fit.
---@param all neap.Tensor [count, dim]
---@return fun(points: neap.Tensor): any
local function camera(all)
  local function flat(points)
    return (points:size(-1) == 3 and points:matmul(tensor.tensor(VIEW)) or points) * tensor.tensor { 1, -1 }
  end
  local low, high, size = flat(all):min(1), flat(all):max(1), tensor.tensor { WIDTH, HEIGHT }
  local scale = ((size - 2 * BORDER) / (high - low):maximum(1e-6)):min()
  return function(points)
    return ((flat(points) - (low + high) / 2) * scale + size / 2):totable()
  end
end

local function add_stroke(strokes, from, to, radius, colour)
  strokes[#strokes + 1] = { from[1], from[2], to[1], to[2], radius, unpack(colour) }
end

---Writes an animated PNG of the simulation beside the emulator, each with the trail of the point that moves most.
---@param path string
---@param world neap.System
---@param simulated neap.Tensor [frames, n]
---@param emulated neap.Tensor
---@param goal neap.Tensor? a vector to show in the background
function drawing.side_by_side(path, world, simulated, emulated, goal)
  local truth, ghost = world.points(simulated), goal and world.points(goal:unsqueeze(1))
  local pixels = camera(tensor.concatenate({ truth, ghost }):reshape { -1, truth:size(3) })
  local panels, trailed =
    { pixels(truth), pixels(world.points(emulated)) }, (truth:max(1) - truth:min(1)):sum(2):argmax():item()
  local radius, background = #world.lines > 20 and 0.7 or 2, ghost and pixels(ghost)[1]
  render.write_png(path, #simulated, math.min(math.ceil(1 / world.dt), MOST_FPS), function(frame)
    local pictures = {}
    for side, frames in ipairs(panels) do
      local strokes = {}
      for i = 2, frame do
        add_stroke(strokes, frames[i - 1][trailed], frames[i][trailed], 0.7, TRAIL)
      end
      for _, figure in ipairs { { background, GHOST }, { frames[frame], COLOURS[side] } } do
        for _, line in ipairs(figure[1] and world.lines or {}) do
          add_stroke(strokes, figure[1][line[1]], figure[1][line[2]], radius, figure[2])
        end
      end
      local picture, time = native.strokes(tensor.tensor(strokes), WIDTH, HEIGHT), (frame - 1) * world.dt
      pictures[side] =
        native.legend({}, picture, side == 1 and "simulation" or "emulator", ("t = %.2f s"):format(time), false)
    end
    tensor.release_temporaries()
    return tensor.concatenate(pictures, 2)
  end)
end

return drawing
