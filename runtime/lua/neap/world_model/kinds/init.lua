-- The kinds of model. A new one is a file in this folder, and its name in this list.

local options = require "neap.options"

local kinds = { NAMES = { "latent", "recurrent", "generator", "grid", "linear", "hybrid", "physics" } }

---What a model has been shown of one moment, for a batch.
---@class neap.Observation: neap.Packed
---@field conditions neap.Tensor [batch, conditions], in force during the step that led here
---@field age number steps since a sequence's first frame
---@field previous neap.Latent? what the model expected, if it has been running

---A model's own state, for a batch: named tensors, among which `vector` is the packed vector.
---@alias neap.Latent table<string, neap.Tensor>

---A model's networks. Its metatable's `__tree` gives every tensor that its file must hold.
---@class neap.ModelCore
---@field encode fun(self: any, seen: neap.Observation): neap.Latent
---@field step fun(self: any, latent: neap.Latent, conditions: neap.Tensor): neap.Latent
---@field decode fun(self: any, latent: neap.Latent): neap.Tensor the packed grid
---@field autoencoder neap.Autoencoder? one that other models may reuse

---A kind with one network to train gives a `plan`, and has the options of `training.options`, with `steps` among
---them. Any other gives `train`, and `size` if it has steps to count.
---@class neap.ModelKind
---@field OPTIONS table<string, neap.Rule> each with its `help`, for `neap world_model`'s parameters
---@field ARCHITECTURE string[] the options that `new` needs, which the model's file keeps
---@field check (fun(o: table))? raises if the options are wrong, before any work is done
---@field adapt (fun(data: neap.Dataset, o: table))? completes the options from the dataset
---@field new fun(schema: neap.Schema, architecture: table): neap.ModelCore untrained, with every tensor in shape
---@field plan (fun(core: any, corpus: neap.Corpus, o: table): neap.TrainingPlan)?
---@field train (fun(core: any, corpus: neap.Corpus, o: table, run: neap.Run?))?
---@field size (fun(core: any, corpus: neap.Corpus, o: table, seconds: number): table<string, integer>)? options

---@param who string
---@param name any
---@return neap.ModelKind
function kinds.get(who, name)
  return require("neap.world_model.kinds." .. options.choose(who, "the kind of model", name, kinds.NAMES))
end

return kinds
