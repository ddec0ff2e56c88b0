-- A field that PhiFlow saved as .npz: `data`, with its axes in `dim_names`. A vector's components follow those axes,
-- and a staggered grid has a layer more than it has cells.

local arrays = require "neap.data.arrays"
local sources = require "neap.data.source"

local phiflow = {}

local AXES = { x = "x", y = "y", z = "z", vector = "component", time = "frame", frames = "frame" }

local function measure_cells(source, store, spatial, cells)
  local lower, upper, steps = store.arrays.lower, store.arrays.upper, {}
  if lower and upper and arrays.count(lower.shape) == #spatial and arrays.count(upper.shape) == #spatial then
    local low, high = arrays.whole(lower):reshape { -1 }, arrays.whole(upper):reshape { -1 }
    for axis = 1, #spatial do
      local place = arrays.inverse(spatial)[sources.XYZ[axis]]
      steps[axis] = (high[place] - low[place]) / cells[place]
    end
    source:set_spacing(steps)
  end
end

---@param store neap.Store
---@return neap.DataSource?
function phiflow.interpret(store)
  local names, kind = store.lists.dim_names, store.attributes.field_type
  if not (names and store.arrays.data and (kind == "StaggeredGrid" or kind == "CenteredGrid")) then
    return nil
  end
  local shape, axes, spatial, cells = { unpack(store.arrays.data.shape) }, {}, {}, {}
  store:check(#names == #shape, "'dim_names' does not name each axis of 'data'")
  for i, name in ipairs(names) do
    local axis = AXES[name] or "sequence"
    store:check(not arrays.inverse(axes)[axis], "has two axes that could be the %s", axis)
    axes[i] = axis
    if #axis == 1 then
      shape[i] = shape[i] - (kind == "StaggeredGrid" and 1 or 0)
      spatial[#spatial + 1], cells[#cells + 1] = axis, shape[i]
    end
  end
  local place, components = arrays.inverse(axes), {}
  for axis = 1, math.max(1, #spatial) do
    components[axis] = store:check(arrays.inverse(spatial)[sources.XYZ[axis]], "has no axis %s", sources.XYZ[axis])
  end
  local source = sources.over(store, { kind = "PhiFlow field", units = sources.UNSTATED })
  source.sequences, source.frames = shape[place.sequence] or 1, shape[place.frame] or 1
  local track = sources.view(store, "data", axes, nil, arrays.cropped(store.arrays.data, shape))
  if shape[place.component] == #spatial then
    source.location = kind == "StaggeredGrid" and "face" or "cell"
    source.tracks.velocity = sources.changed(track, track.shape, function(block)
      return block:take(-1, components)
    end)
    source:assume("the vector field is the velocity, with components stored along %s", table.concat(spatial, ", "))
  else
    source.tracks.data = track
  end
  if kind == "StaggeredGrid" then
    source:assume "the last high faces are left out"
  end
  measure_cells(source, store, spatial, cells)
  return source
end

return phiflow
