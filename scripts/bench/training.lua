-- Neap's side of training.bench: the networks of peers/torch_step.py.

local host = require "neap.native.host"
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

---Prints the median milliseconds of an Adam step, after five to warm up.
---@param shape string that of a batch, without its channels: "8x64x48"
---@param filters integer
---@param steps integer
return function(shape, filters, steps)
  local sizes = {}
  for size in shape:gmatch "%d+" do
    sizes[#sizes + 1] = tonumber(size)
  end
  local network = autoencoder({ unpack(sizes, 2) }, filters)
  sizes[#sizes + 1] = #sizes - 1
  local fields, times = neap.randn(sizes), {}
  local optimizer = neap.optim.adam(network:parameters(), { lr = 1e-4 })
  for step = -4, steps do
    local start = host.clock()
    optimizer:step(function()
      return nn.l1(network(fields), fields)
    end)
    times[math.max(step, 1)] = host.clock() - start
  end
  table.sort(times)
  print(1e3 * times[math.floor(steps / 2) + 1])
end
