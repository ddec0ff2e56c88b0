// What the OpenVDB shim offers: files in, files out, and nothing else. It is a shared library of its own,
// loaded on first use, since loading OpenVDB takes several times as long as starting Neap.
//
// A function that fails returns false or NULL, and leaves a message for `error`.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Grids and metadata, all in memory.
typedef struct NeapVdb NeapVdb;

// In place of a grid's index: the file itself, or no grid.
enum { NEAP_VDB_NO_GRID = -1 };

typedef struct {
  char value_type[32]; // as "float", "vec3s" or "ptdataidx32"
  int channels;        // 1 or 3; 0 for a grid of integers or points, or with a frustum for a transform
  double placement[3][4];
  float background[3];
  int64_t voxels;          // active ones
  int32_t low[3], high[3]; // of the active voxels
  int64_t leaves;          // with tiles that are active, or not the background, counted as leaves
} NeapVdbGrid;

// As in a NeapVolume.
typedef struct {
  int32_t (*origins)[3];
  uint64_t (*masks)[8];
  float *values;
} NeapVdbLeaves;

typedef void NeapVdbVisit(void *context, const char *name, const char *value);

typedef struct {
  const char *(*error)(void);
  NeapVdb *(*read)(const char *path);
  bool (*write)(const NeapVdb *file, const char *path);

  // With no grids, and the metadata of `model`, which may be NULL.
  NeapVdb *(*create)(const NeapVdb *model);
  void (*destroy)(NeapVdb *file);

  int (*count)(const NeapVdb *file);
  bool (*describe)(const NeapVdb *file, int grid, NeapVdbGrid *description);
  bool (*get_leaves)(const NeapVdb *file, int grid, NeapVdbLeaves leaves);
  bool (*get_metadata)(const NeapVdb *file, int grid, NeapVdbVisit *visit, void *context);
  bool (*set_metadata)(NeapVdb *file, int grid, const char *name, const char *value);

  // Appends another file's grid as it is.
  bool (*add_copy)(NeapVdb *file, const NeapVdb *from, int grid);

  // Appends leaves. With a `model`, the new grid has the type, transform, background and metadata of that
  // file's grid; otherwise the description gives the channels and the background.
  bool (*add_leaves)(NeapVdb *file, const NeapVdb *model, int grid, const NeapVdbGrid *description,
                     NeapVdbLeaves leaves);

  bool (*set_placement)(NeapVdb *file, int grid, const double placement[3][4]);
} NeapVdbShim;

extern const NeapVdbShim neap_vdb_shim;

#ifdef __cplusplus
}
#endif
