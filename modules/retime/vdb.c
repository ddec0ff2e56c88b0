#include "retime/vdb.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "retime/arithmetic.h"

static const char SHIM[] = "libneap_vdb.so";

const NeapVdbShim *neap_vdb(void) {
  static const NeapVdbShim *shim;
  if (shim) return shim;
  char path[PATH_MAX + sizeof SHIM] = "";
  char *slash = readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 ? strrchr(path, '/') : NULL;
  memcpy(slash ? slash + 1 : path, SHIM, sizeof SHIM);
  NEAP_REQUIRE(access(path, F_OK) == 0,
               "VDB files need %s, which is missing; scripts/setup builds it, with OpenVDB (libopenvdb-dev)",
               path);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  shim = library ? dlsym(library, "neap_vdb_shim") : NULL;
  NEAP_REQUIRE(shim, "VDB files need OpenVDB, which did not load (%s); scripts/setup installs it", dlerror());
  return shim;
}

bool neap_vdb_check(bool ok) {
  return ok || NEAP_FAIL("%s", neap_vdb()->error());
}

static bool starts_as_vdb(const char *path) {
  char magic[4] = "";
  FILE *file = fopen(path, "rb");
  NEAP_REQUIRE(file, "%s: %s", path, strerror(errno));
  size_t count = fread(magic, 1, sizeof magic, file);
  fclose(file);
  NEAP_REQUIRE(count > 0, "%s: the file is empty", path);
  NEAP_REQUIRE(memcmp(magic, " BDV", count) == 0, "%s: the file is corrupt, or is no VDB file", path);
  return true;
}

NeapVdb *neap_vdb_read(const char *path) {
  struct stat status;
  NEAP_REQUIRE(stat(path, &status) == 0, "%s: %s", path, strerror(errno));
  NEAP_REQUIRE(S_ISREG(status.st_mode), "%s: is not a file", path);
  if (!starts_as_vdb(path) || !neap_vdb() || !neap_vdb_probe(path, status.st_size)) return NULL;
  NeapVdb *file = neap_vdb()->read(path);
  NEAP_REQUIRE(file, "%s: %s", path, neap_vdb()->error());
  return file;
}

// The leaves arrive in the volume's own arrays. This enters them in its table, and closes up over blank ones.
static bool index_leaves(NeapVolume *volume, int64_t count) {
  float blank[3 * NEAP_LEAF_VOXELS];
  size_t bytes = (size_t)volume->channels * NEAP_LEAF_VOXELS * sizeof(float);
  neap_fill_background(blank, volume);
  volume->count = 0;
  for (int64_t leaf = 0; leaf < count; leaf++) {
    const float *values = neap_leaf_values(volume, leaf, 0);
    if (!neap_count_active(volume, leaf) && memcmp(values, blank, bytes) == 0) continue;
    uint64_t mask[NEAP_LEAF];
    memcpy(mask, volume->masks[leaf], sizeof mask);
    int64_t own =
        neap_touch_leaf(volume, volume->origins[leaf][0], volume->origins[leaf][1], volume->origins[leaf][2]);
    if (own < 0) return false;
    memcpy(volume->masks[own], mask, sizeof mask);
    if (own != leaf) memcpy(neap_leaf_values(volume, own, 0), values, bytes);
  }
  return true;
}

bool neap_vdb_volume(NeapVolume *out, const NeapVdb *file, int grid) {
  NeapVdbGrid description;
  NeapVolumeSummary summary;
  if (!neap_vdb_check(neap_vdb()->describe(file, grid, &description))) return false;
  NEAP_REQUIRE(description.channels, "a grid of %s cannot be read as a volume", description.value_type);
  memcpy(out->placement.to_world.m, description.placement, sizeof description.placement);
  if (!neap_require_placement(&out->placement) || !neap_reserve_leaves(out, description.leaves)) return false;
  out->count = description.leaves;
  if (!neap_allocate_values(out, description.channels, description.background) ||
      !neap_vdb_check(
          neap_vdb()->get_leaves(file, grid, (NeapVdbLeaves){out->origins, out->masks, out->values})) ||
      !index_leaves(out, description.leaves) || !neap_volume_summarise(&summary, out))
    return false;
  NEAP_REQUIRE(isfinite(summary.squares) && isfinite(summary.high - summary.low), "it holds NaN or infinity");
  return true;
}

bool neap_vdb_add(NeapVdb *file, const NeapVolume *volume, const NeapVdb *model, int grid,
                  bool own_placement) {
  NEAP_REQUIRE(volume->channels == 1 || volume->channels == 3,
               "a grid must have 1 or 3 channels, but the volume has %d", volume->channels);
  NeapVdbGrid description = {.channels = volume->channels, .leaves = volume->count};
  memcpy(description.background, volume->background, sizeof description.background);
  const NeapVdbShim *shim = neap_vdb();
  NeapVdbLeaves leaves = {volume->origins, volume->masks, volume->values};
  return neap_vdb_check(shim->add_leaves(file, model, grid, &description, leaves) &&
                        ((model && !own_placement) ||
                         shim->set_placement(file, shim->count(file) - 1, volume->placement.to_world.m)));
}
