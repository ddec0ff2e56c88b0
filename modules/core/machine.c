// A limit set on any ancestor of this process's control group binds it too, so each is read up to the root.
#include "core/machine.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// The number at a place on a file's first line; infinite where there is none, as for "max" and "-1".
static double read_number(const char *folder, const char *name, int place) {
  char path[2 * PATH_MAX], line[128];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return INFINITY;
  char *cursor = fgets(line, sizeof line, file);
  fclose(file);
  double value = 0;
  for (int i = 0; cursor && i <= place; i++) value = strtod(cursor, &cursor);
  return value > 0 ? value : INFINITY;
}

static double core_limit(const char *folder) {
  double quota = read_number(folder, "cpu.max", 0);
  if (isfinite(quota)) return quota / read_number(folder, "cpu.max", 1);
  quota = read_number(folder, "cpu.cfs_quota_us", 0);
  return isfinite(quota) ? quota / read_number(folder, "cpu.cfs_period_us", 0) : INFINITY;
}

static double memory_limit(const char *folder) {
  return fmin(read_number(folder, "memory.max", 0), read_number(folder, "memory.limit_in_bytes", 0));
}

// Lines of /proc/self/cgroup are "id:controllers:path", with no controllers in version 2.
static double tightest(const char *controller, double (*limit)(const char *folder)) {
  static const char root[] = "/sys/fs/cgroup";
  double least = INFINITY;
  FILE *groups = fopen("/proc/self/cgroup", "re");
  if (!groups) return least;
  char line[PATH_MAX], folder[PATH_MAX + sizeof root];
  while (fgets(line, sizeof line, groups)) {
    char *cursor = line;
    strsep(&cursor, ":");
    const char *controllers = strsep(&cursor, ":"), *path = strsep(&cursor, "\n");
    if (!path || (*controllers && !strstr(controllers, controller))) continue;
    snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, path);
    while (strlen(folder) >= strlen(root)) {
      least = fmin(least, limit(folder));
      *strrchr(folder, '/') = '\0';
    }
  }
  fclose(groups);
  return least;
}

// OpenMP counts the affinity mask as it was before OMP_PROC_BIND narrowed it to one place.
int neap_machine_cores(void) {
  return (int)fmax(1, fmin(omp_get_num_procs(), ceil(tightest("cpu", core_limit))));
}

void neap_machine_unbind(void) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (int place = 0; place < omp_get_num_places(); place++) {
    int cores[CPU_SETSIZE], count = omp_get_place_num_procs(place);
    if (count > CPU_SETSIZE) return;
    omp_get_place_proc_ids(place, cores);
    for (int i = 0; i < count; i++) CPU_SET(cores[i], &mask);
  }
  if (CPU_COUNT(&mask) > 0) sched_setaffinity(0, sizeof mask, &mask);
}

static double resource_limit(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? (double)limit.rlim_cur
                                                                             : INFINITY;
}

size_t neap_machine_memory(void) {
  double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  double allowed = fmin(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
  return (size_t)fmin(fmin(physical, allowed), tightest("memory", memory_limit));
}
