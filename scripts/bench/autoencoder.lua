-- The networks of peers/torch_step.py.

local neap = require "neap"

local nn = neap.nn

local LEVELS, CODE = 3, 16

---@param grid integer[] (z,) y, x
---@param filters integer
---@return neap.Layer
local function autoencoder(grid, filters)
  local conv, layers = #grid == 2 and nn.conv2d or nn.conv3d, {}
  local function add(...)
    for _, layer in ipairs { ... } do
      layers[#layers + 1] = layer
    end
  end
  local function block(inputs, stride)
    add(conv(inputs, filters, { stride = stride }), nn.leaky_relu(0.2))
  end

  block(#grid)
  for _ = 1, LEVELS do
    block(filters)
    block(filters, 2)
  end
  local coarse, size = {}, filters
  for axis, cells in ipairs(grid) do
    coarse[axis] = cells / 2 ^ LEVELS
    size = size * coarse[axis]
  end
  coarse[#grid + 1] = filters
  add(nn.flatten(), nn.linear(size, CODE), nn.linear(CODE, size), nn.reshape(coarse))
  for _ = 1, LEVELS do
    add(nn.upsample(2))
    block(filters)
    block(filters)
  end
  add(conv(filters, #grid))
  return nn.sequential(layers)
end

---@param shape string that of a batch, without its channels: "8x64x48"
---@param filters integer
---@param precision neap.Precision?
---@return function step of Adam
return function(shape, filters, precision)
  local sizes = {}
  for size in shape:gmatch "%d+" do
    sizes[#sizes + 1] = tonumber(size)
  end
  local network = autoencoder({ unpack(sizes, 2) }, filters):precision(precision or "float32")
  sizes[#sizes + 1] = #sizes - 1
  local fields, optimizer = neap.randn(sizes), neap.optim.adam(network:parameters(), { lr = 1e-4 })
  return function()
    optimizer:step(function()
      return nn.l1(network(fields), fields)
    end)
  end
end
