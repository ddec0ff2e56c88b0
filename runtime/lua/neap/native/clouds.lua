---@meta

local clouds = {}

---A dry parcel's cooling, in K/m.
---@type number
clouds.dry_lapse = nil

---@type integer
clouds.most_parcels = nil

---In Pa, at a temperature in °C.
---@param temperature number
---@return number
function clouds.saturation_pressure(temperature) end

---In kg for each kg of air.
---@param temperature number
---@param humidity number relative, from 0 to 1
---@param pressure number
---@return number
function clouds.vapour(temperature, humidity, pressure) end

---Of a cubic metre of clear air, in N.
---@param temperature number
---@param pressure number
---@param vapour number
---@return number
function clouds.weight(temperature, pressure, vapour) end

---neap_launch_parcels of modules/clouds/parcels.h.
---@param convection table a NeapConvection, with `drift_x` and `drift_z`
---@param count integer
---@param time number
---@param period number
---@param places neap.Tensor?
---@return neap.Tensor parcels
function clouds.launch(convection, count, time, period, places) end

---@param convection table
---@param parcels neap.Tensor
---@param time number
---@param dt number
---@return neap.Tensor parcels
---@return number sum of the heights at which some first saturated
---@return integer count of those
function clouds.move(convection, parcels, time, dt) end

---neap_follow_layer of modules/clouds/sky.h.
---@param layer { activity: number?, base: number?, depth: number? }
---@param parcels neap.Tensor
---@param dt number
---@return number activity
---@return number base
---@return number depth
function clouds.follow(layer, parcels, dt) end

---@param sky neap.Sky
---@param camera table a NeapSkyCamera of modules/clouds/sky.h, with the eye as `x`, `y` and `z`
---@param width integer
---@param height integer
---@return neap.Tensor picture
function clouds.draw(sky, camera, width, height) end

---@param sky neap.Sky
---@return number[] low
---@return number[] high
function clouds.bounds(sky) end

---@param sky neap.Sky
---@param voxel number
---@param voxels integer[] along z, y and x
---@param x number of the box's low corner
---@param y number
---@param z number
---@return neap.Tensor density
---@return neap.Tensor velocity
function clouds.sample(sky, voxel, voxels, x, y, z) end

return clouds
