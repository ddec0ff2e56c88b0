-- The convolutional networks between a packed grid and a flat code.
--
--   encoder   per level: a convolution of stride 2, then x ⊕ conv(x); last, a linear map to the code
--   decoder   a linear map to the coarsest grid; per level: x + conv(x), then linear upsampling; last, a curl

local arrays = require "neap.data.arrays"
local axes = require "neap.world_model.axes"
local nn = require "neap.nn"
local tensor = require "neap.native.tensor"

local coders = {}

local SLOPE, RECTIFIED_GAIN = 0.2, math.sqrt(2)

---Each level's grid, from the frame's down to one whose longest side is under 16, and its channels. Coarse levels are
---cheap, so they are wider.
---@return integer[][] grids
---@return integer[] widths
local function levels(grid, filters)
  local grids, widths = { grid }, { filters }
  for level = 2, math.max(2, math.floor(math.log(math.max(unpack(grid)), 2) + 1e-9) - 2) do
    grids[level], widths[level] = axes.coarsened(grids[level - 1], 2), filters * (level > 2 and 2 or 1)
  end
  return grids, widths
end

local function convolution(grid, ...)
  return (#grid == 2 and nn.conv2d or nn.conv3d)(...)
end

local function rectified(grid, inputs, outputs, stride)
  return convolution(grid, inputs, outputs, { stride = stride, gain = RECTIFIED_GAIN }), nn.leaky_relu(SLOPE)
end

---@param schema neap.Schema
---@param filters integer
---@param code integer
---@return neap.Layer
function coders.encoder(schema, filters, code)
  local grid, layers, channels = schema.facts.grid, {}, schema.channels
  local grids, widths = levels(grid, filters)
  for level = 2, #grids do
    local width = widths[level]
    layers = axes.extended(layers, rectified(grid, channels, width, 2))
    layers, channels = axes.extended(layers, nn.concatenate { rectified(grid, width, width) }), 2 * width
  end
  local features = arrays.count(grids[#grids]) * channels
  return nn.sequential(axes.extended(layers, nn.flatten(), nn.linear(features, code, { gain = 0.5 })))
end

---A function that turns the first channels, a stream function, into a velocity.
local function curl_of_first(grid, location, count)
  -- A stream function is a speed times a length, which is taken as the size of a large eddy.
  local length, curl = math.max(unpack(grid)) / 8, nn.curl { location = location }
  return function(x)
    local velocity = curl(x:slice(-1, 1, count) * length)
    return x:size(-1) == count and velocity or tensor.concatenate({ velocity, x:slice(-1, count + 1, x:size(-1)) }, -1)
  end
end

---@param schema neap.Schema
---@param filters integer
---@param code integer
---@return neap.Layer
function coders.decoder(schema, filters, code)
  local grid, curl = schema.facts.grid, schema.facts.curl
  local grids, widths = levels(grid, filters)
  local coarsest = axes.extended(grids[#grids], widths[#grids])
  local layers = { nn.linear(code, arrays.count(coarsest)), nn.reshape(coarsest) }
  for level = #grids, 2, -1 do
    layers = axes.extended(layers, nn.residual { rectified(grid, widths[level], widths[level]) })
    if widths[level] ~= widths[level - 1] then
      layers = axes.extended(layers, rectified(grid, widths[level], widths[level - 1]))
    end
    layers = axes.extended(layers, nn.upsample(2, { mode = "linear" }), function(x)
      return axes.crop(x, grids[level - 1])
    end)
  end
  local potentials = #grid == 2 and 1 or 3
  local outputs = schema.channels + (curl and potentials - #grid or 0)
  local last = convolution(grid, widths[1], outputs, { gain = 0.05, bias = not curl or outputs > potentials })
  return nn.sequential(axes.extended(layers, last, curl and curl_of_first(grid, curl, potentials)))
end

return coders
