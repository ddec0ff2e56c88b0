-- MP4 movies, which ffmpeg encodes.

local disk = require "neap.disk"
local stores = require "neap.data.store"
local video = require "neap.native.video"

local mp4 = {}

---@param path string
---@param count integer of frames
---@param fps integer
---@param picture_of fun(frame: integer): neap.Tensor
function mp4.encode(path, count, fps, picture_of)
  disk.replace(path, function(temporary)
    local first = picture_of(1)
    stores.using(video.open(temporary, first:size(2), first:size(1), fps), function(movie)
      for i = 1, count do
        movie:add(i == 1 and first or picture_of(i))
      end
      movie:finish()
    end)
  end)
end

---@param path string
---@param data neap.Dataset
---@return string[] notes
---@return integer sequences
function mp4.export(path, data)
  require("neap.render").render(data, { out = path })
  return { "the movie shows the first sequence; neap render has more options" }, 1
end

return mp4
