// Errors and cancellation.
//
// A module never prints or exits. A function that can fail returns false or NULL, and leaves a message that
// names the cause for neap_error(). Messages start in lower case, with the operation's public name.
#pragma once

#include <stdbool.h>

// Sets the calling thread's message, which may quote neap_error().
void neap_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The message of the calling thread's latest failure.
const char *neap_error(void);

// Sets the message, and is false: `return NEAP_FAIL("...")`.
#define NEAP_FAIL(...) (neap_set_error(__VA_ARGS__), false)

// Returns false or NULL from the enclosing function, with a message, unless the condition holds.
#define NEAP_REQUIRE(condition, ...)                                                                         \
  do {                                                                                                       \
    if (!(condition)) {                                                                                      \
      neap_set_error(__VA_ARGS__);                                                                           \
      return 0;                                                                                              \
    }                                                                                                        \
  } while (0)

// Asks long loops to stop, or withdraws the request. Safe in a signal handler.
void neap_cancel(bool cancelled);

// False, with the message "interrupted", while a stop is asked for. Long loops poll it.
bool neap_proceed(void);
