// Probes for debugging: a trap for NaN and infinity, and a profile of time and memory. Off, they cost an
// operation one test.
//
// Both speak of sections: named stretches of a program, such as a stage or a layer, which nest into a tree.
// The tape remembers each operation's section, so that its adjoint counts to the same one.
#pragma once

#include "core/tape.h"

enum { NEAP_SECTION_NAME = 120 };

typedef struct {
  char name[NEAP_SECTION_NAME];
  int parent;
  int64_t calls;
  // These leave out the sections inside it.
  double forward_seconds, backward_seconds;
  size_t handed, peak; // bytes given out, and the most that were live
} NeapSection;

// Enters the section of this name inside the current one. Returns the current one, for neap_leave_section.
int neap_enter_section(const char *name);
void neap_leave_section(int outer);

// Section 0 is the whole program, and the others come after their parents. NULL past the last.
const NeapSection *neap_section(int index);

// Starts the sections' figures from zero, or stops them.
void neap_profile(bool on);

// Writes where the program is, such as "train.lua:31".
typedef void NeapLocator(void *context, char *place, size_t size);

// While there is a locator, an operation or an adjoint that gives NaN or infinity fails. NULL ends that.
void neap_trap_nonfinite(NeapLocator *locator, void *context);

// The rest is for the tape.

extern bool neap_is_probing;

typedef struct {
  int section, place;
} NeapOrigin;

NeapOrigin neap_probe_origin(void);
bool neap_probe_forward(const NeapOperation *operation);

// These bracket an adjoint, whose own operations are not probed. The second checks nothing given NULL.
void neap_probe_begin_backward(NeapOrigin origin);
bool neap_probe_end_backward(NeapOrigin origin, const char *name, const NeapBackward *pass);
