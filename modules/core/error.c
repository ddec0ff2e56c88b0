#include "core/error.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 2048 };

static _Thread_local char message[MESSAGE_SIZE];
static atomic_bool stop_requested;

void neap_set_error(const char *format, ...) {
  char text[MESSAGE_SIZE]; // the arguments may point into the old message
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, sizeof message);
}

const char *neap_error(void) {
  return message;
}

void neap_cancel(bool cancelled) {
  atomic_store(&stop_requested, cancelled);
}

bool neap_proceed(void) {
  return !atomic_load(&stop_requested) || NEAP_FAIL("interrupted");
}
