// Time and memory are charged, at each change of section, to the one that was current.
#include "core/probe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "core/memory.h"
#include "core/reduce.h"

// Past this many, a new section counts to its parent.
enum { MAX_SECTIONS = 4096, WHOLE = 0, PLACES = 1 };

// The places of a program are kept as sections too, under one of their own that is never entered.
static struct {
  NeapSection figures;
  int first_child, sibling;
} sections[MAX_SECTIONS];

static int section_count = PLACES + 1, current, before_backward;
static bool profiling, is_backward;
static double charged_seconds;
static size_t charged_bytes;
static NeapLocator *locate;
static void *locate_context;

bool neap_is_probing;

static int child_named(int parent, const char *name) {
  for (int child = sections[parent].first_child; child; child = sections[child].sibling)
    if (strncmp(sections[child].figures.name, name, NEAP_SECTION_NAME - 1) == 0) return child;
  if (section_count == MAX_SECTIONS) return parent;
  int child = section_count++;
  snprintf(sections[child].figures.name, NEAP_SECTION_NAME, "%s", name);
  sections[child].figures.parent = parent;
  sections[child].sibling = sections[parent].first_child;
  return sections[parent].first_child = child;
}

static void switch_to(int section) {
  if (profiling) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    size_t handed = neap_memory_use().handed, peak = neap_memory_take_peak();
    NeapSection *figures = &sections[current].figures;
    *(is_backward ? &figures->backward_seconds : &figures->forward_seconds) += seconds - charged_seconds;
    figures->handed += handed - charged_bytes;
    if (peak > figures->peak) figures->peak = peak;
    charged_seconds = seconds;
    charged_bytes = handed;
  }
  current = section;
}

int neap_enter_section(const char *name) {
  int outer = current;
  switch_to(child_named(outer, name));
  sections[current].figures.calls += current != outer;
  return outer;
}

void neap_leave_section(int outer) {
  if (outer >= 0 && outer < section_count) switch_to(outer);
}

const NeapSection *neap_section(int index) {
  return index >= 0 && index < section_count ? &sections[index].figures : NULL;
}

void neap_profile(bool on) {
  profiling |= on;
  switch_to(current);
  for (int i = 0; on && i < section_count; i++) {
    NeapSection *figures = &sections[i].figures;
    figures->calls = 0;
    figures->forward_seconds = figures->backward_seconds = 0;
    figures->handed = figures->peak = 0;
  }
  profiling = on;
  neap_is_probing = profiling || locate;
}

void neap_trap_nonfinite(NeapLocator *locator, void *context) {
  locate = locator;
  locate_context = context;
  neap_is_probing = profiling || locate;
}

NeapOrigin neap_probe_origin(void) {
  char place[NEAP_SECTION_NAME] = "";
  if (locate) locate(locate_context, place, sizeof place);
  return (NeapOrigin){current, *place ? child_named(PLACES, place) : PLACES};
}

typedef struct {
  char text[512];
} Words;

#define APPEND(words, ...)                                                                                   \
  snprintf((words).text + strlen((words).text), sizeof(words).text - strlen((words).text), __VA_ARGS__)

// As in ", in sequential > [2] linear(4, 8)".
static Words section_words(int section) {
  if (section == WHOLE) return (Words){""};
  const NeapSection *figures = &sections[section].figures;
  Words words = section_words(figures->parent);
  APPEND(words, "%s%s", figures->parent == WHOLE ? ", in " : " > ", figures->name);
  return words;
}

// As in "NaN at [2, 1] of 4x3".
static Words element_words(const NeapTensor *x, int64_t at) {
  Words words = {""};
  double value = neap_get(x, at);
  APPEND(words, "%s", isnan(value) ? "NaN" : value > 0 ? "infinity" : "-infinity");
  for (int axis = 0; axis < x->shape.rank; axis++) {
    int64_t index = at / neap_shape_product(x->shape, axis + 1, x->shape.rank) % x->shape.size[axis];
    APPEND(words, "%s%" PRId64, axis ? ", " : " at [", index + 1);
  }
  if (x->shape.rank) APPEND(words, "] of %s", neap_shape_text(x->shape).text);
  return words;
}

static int64_t find_fault(const NeapTensor *x) {
  return x && x->storage && x->type != NEAP_INT64 ? neap_find_nonfinite(x) : -1;
}

bool neap_probe_forward(const NeapOperation *operation) {
  for (int i = 0; locate && !is_backward && i < operation->output_count; i++) {
    int64_t at = find_fault(operation->outputs[i]);
    if (at < 0) continue;
    for (int k = 0; k < operation->input_count; k++) {
      int64_t given = find_fault(operation->inputs[k]);
      NEAP_REQUIRE(given < 0, "%s was given %s as input %d%s", operation->name,
                   element_words(operation->inputs[k], given).text, k + 1, section_words(current).text);
    }
    return NEAP_FAIL("%s made %s%s", operation->name, element_words(operation->outputs[i], at).text,
                     section_words(current).text);
  }
  return true;
}

void neap_probe_begin_backward(NeapOrigin origin) {
  before_backward = current;
  switch_to(origin.section);
  is_backward = true;
}

bool neap_probe_end_backward(NeapOrigin origin, const char *name, const NeapBackward *pass) {
  switch_to(before_backward);
  is_backward = false;
  for (int i = 0; locate && pass && i < pass->input_count; i++) {
    int64_t at = find_fault(&pass->gradients[i]);
    const char *place = sections[origin.place].figures.name;
    NEAP_REQUIRE(at < 0, "the backward pass of %s%s%s made %s, as the gradient of input %d%s", name,
                 *place ? " at " : "", place, element_words(&pass->gradients[i], at).text, i + 1,
                 section_words(origin.section).text);
  }
  return true;
}
