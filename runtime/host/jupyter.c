// Jupyter's wire protocol, over ZeroMQ. neap/native/jupyter.lua describes it, and neap/kernel/ answers.
//
//   | identities ... | <IDS|MSG> | signature | header | parent header | metadata | content |
//
// The signature is the HMAC-SHA256 of the last four frames, in hexadecimal.
//
// A second thread does what cannot wait for a cell to end: it answers heartbeats, and publishes standard
// output and error, which are pipes, so that the output of C and of child processes reaches the notebook too.
#include <cjson/cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <sodium.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zmq.h>

enum { SHELL, CONTROL, STDIN, IOPUB, HEARTBEAT, CHANNEL_COUNT };
enum { HEADER, PARENT, METADATA, CONTENT, SIGNED_COUNT };
enum { PUBLISH_MS = 40, LINGER_MS = 1000, PIPE_BYTES = 1 << 16, LONGEST_CHARACTER = 4 };

static const char *const CHANNELS[] = {"shell", "control", "stdin", "iopub", "hb", NULL};
static const int SOCKET_TYPES[] = {ZMQ_ROUTER, ZMQ_ROUTER, ZMQ_ROUTER, ZMQ_PUB, ZMQ_REP};
static const char DELIMITER[] = "<IDS|MSG>";

typedef struct {
  const char *name;
  int pipe, original;
  char unfinished[LONGEST_CHARACTER]; // the start of a character whose end is still to be read
  size_t unfinished_count;
} Stream;

static struct {
  void *context, *sockets[CHANNEL_COUNT];
  crypto_auth_hmacsha256_state key;
  bool is_signed;
  char session[33];
  pid_t launcher; // 0 unless the kernel is to end with it
  pthread_t thread;
  pthread_mutex_t lock; // over sending, and over the rest
  unsigned long sent;
  char *parent; // the header of the request that output belongs to
  Stream streams[2];
} wire = {.lock = PTHREAD_MUTEX_INITIALIZER, .streams = {{.name = "stdout"}, {.name = "stderr"}}};

typedef struct {
  char digits[2 * crypto_auth_hmacsha256_BYTES + 1];
} Signature;

static Signature sign(const char *const parts[SIGNED_COUNT], const size_t lengths[SIGNED_COUNT]) {
  Signature signature = {""};
  if (!wire.is_signed) return signature;
  crypto_auth_hmacsha256_state state = wire.key;
  unsigned char digest[crypto_auth_hmacsha256_BYTES];
  for (int i = 0; i < SIGNED_COUNT; i++)
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)parts[i], lengths[i]);
  crypto_auth_hmacsha256_final(&state, digest);
  sodium_bin2hex(signature.digits, sizeof signature.digits, digest, sizeof digest);
  return signature;
}

static void send_frame(int channel, const char *bytes, size_t count, int flags) {
  TEMP_FAILURE_RETRY(zmq_send(wire.sockets[channel], bytes, count, flags));
}

// Sends all that follows the identities.
static void send_message(int channel, const char *type, const char *parent, const char *content) {
  struct timespec now;
  struct tm calendar;
  char date[32], header[400];
  clock_gettime(CLOCK_REALTIME, &now);
  strftime(date, sizeof date, "%FT%T", gmtime_r(&now.tv_sec, &calendar));
  snprintf(header, sizeof header,
           "{\"msg_id\": \"%s_%lu\", \"session\": \"%s\", \"username\": \"neap\", \"date\": \"%s.%06ldZ\", "
           "\"msg_type\": \"%.64s\", \"version\": \"5.3\"}",
           wire.session, ++wire.sent, wire.session, date, now.tv_nsec / 1000, type);
  const char *parts[] = {header, parent ? parent : "{}", "{}", content};
  size_t lengths[SIGNED_COUNT];
  for (int i = 0; i < SIGNED_COUNT; i++) lengths[i] = strlen(parts[i]);
  Signature signature = sign(parts, lengths);
  send_frame(channel, DELIMITER, strlen(DELIMITER), ZMQ_SNDMORE);
  send_frame(channel, signature.digits, strlen(signature.digits), ZMQ_SNDMORE);
  for (int i = 0; i < SIGNED_COUNT; i++)
    send_frame(channel, parts[i], lengths[i], i == CONTENT ? 0 : ZMQ_SNDMORE);
}

static void publish(const char *type, const char *content) {
  send_frame(IOPUB, type, strlen(type), ZMQ_SNDMORE);
  send_message(IOPUB, type, wire.parent, content);
}

// How many bytes at the end of UTF-8 text start a character without finishing it.
static size_t unfinished_bytes(const char *text, size_t count) {
  for (size_t back = 1; back < LONGEST_CHARACTER && back <= count; back++) {
    unsigned char byte = (unsigned char)text[count - back];
    if (byte >= 0xC0) return back < (byte >= 0xF0 ? 4U : byte >= 0xE0 ? 3U : 2U) ? back : 0;
    if (byte < 0x80) break;
  }
  return 0;
}

// One read empties the pipe. So the pipe's size also limits a flood of output to what a browser can take.
static void publish_stream(Stream *stream) {
  static char text[LONGEST_CHARACTER + PIPE_BYTES];
  memcpy(text, stream->unfinished, stream->unfinished_count);
  ssize_t got = read(stream->pipe, text + stream->unfinished_count, PIPE_BYTES);
  if (got <= 0) return;
  size_t count = stream->unfinished_count + (size_t)got;
  stream->unfinished_count = unfinished_bytes(text, count);
  count -= stream->unfinished_count;
  memcpy(stream->unfinished, text + count, stream->unfinished_count);
  for (size_t i = 0; i < count; i++)
    if (!text[i]) text[i] = ' ';
  text[count] = 0;
  cJSON *content = cJSON_CreateObject();
  cJSON_AddStringToObject(content, "name", stream->name);
  cJSON_AddStringToObject(content, "text", text);
  char *encoded = cJSON_PrintUnformatted(content);
  if (encoded && count) publish("stream", encoded);
  cJSON_free(encoded);
  cJSON_Delete(content);
}

// Takes the lock, having published whatever was written before.
static void catch_up(void) {
  pthread_mutex_lock(&wire.lock);
  for (int i = 0; wire.sockets[IOPUB] && i < 2; i++) publish_stream(&wire.streams[i]);
}

static bool is_gone(pid_t process) {
  return process && kill(process, 0) != 0 && errno == ESRCH;
}

static void *attend(void *unused) {
  void *heart = wire.sockets[HEARTBEAT];
  for (;;) {
    zmq_msg_t beat;
    zmq_msg_init(&beat);
    bool has_ended = zmq_msg_recv(&beat, heart, 0) < 0 ? errno == ETERM : zmq_msg_send(&beat, heart, 0) < 0;
    zmq_msg_close(&beat);
    if (has_ended) break;
    if (is_gone(wire.launcher)) _exit(EXIT_FAILURE);
    catch_up();
    pthread_mutex_unlock(&wire.lock);
  }
  zmq_close(heart);
  return unused;
}

static void capture(lua_State *L, Stream *stream, int descriptor) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) luaL_error(L, "cannot capture %s: %s", stream->name, strerror(errno));
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  stream->pipe = ends[0];
  stream->original = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  dup2(ends[1], descriptor);
  close(ends[1]);
}

static void set_option(int channel, int option, int value) {
  zmq_setsockopt(wire.sockets[channel], option, &value, sizeof value);
}

static int jupyter_open(lua_State *L) {
  size_t key_length = 0;
  luaL_checktype(L, 1, LUA_TTABLE);
  const char *key = luaL_checklstring(L, 2, &key_length);
  wire.launcher = (pid_t)luaL_optinteger(L, 3, 0);
  // Under srun or in a container, the launcher's number comes from another machine's processes.
  if (is_gone(wire.launcher)) wire.launcher = 0;
  if (sodium_init() < 0 || !(wire.context = zmq_ctx_new())) return luaL_error(L, "ZeroMQ cannot start");
  wire.is_signed = key_length > 0;
  crypto_auth_hmacsha256_init(&wire.key, (const unsigned char *)key, key_length);
  unsigned char name[sizeof wire.session / 2];
  randombytes_buf(name, sizeof name);
  sodium_bin2hex(wire.session, sizeof wire.session, name, sizeof name);
  for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
    lua_getfield(L, 1, CHANNELS[channel]);
    const char *address = luaL_checkstring(L, -1);
    wire.sockets[channel] = zmq_socket(wire.context, SOCKET_TYPES[channel]);
    set_option(channel, ZMQ_LINGER, LINGER_MS);
    set_option(channel, ZMQ_SNDHWM, 0);
    if (SOCKET_TYPES[channel] == ZMQ_ROUTER) set_option(channel, ZMQ_ROUTER_HANDOVER, 1);
    if (zmq_bind(wire.sockets[channel], address) != 0) {
      lua_pushfstring(L, "cannot listen at %s: %s", address, zmq_strerror(errno));
      return 1;
    }
  }
  set_option(HEARTBEAT, ZMQ_RCVTIMEO, PUBLISH_MS);
  capture(L, &wire.streams[0], STDOUT_FILENO);
  capture(L, &wire.streams[1], STDERR_FILENO);
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  int status = pthread_create(&wire.thread, NULL, attend, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status == 0 ? 0 : luaL_error(L, "cannot start a thread: %s", strerror(status));
}

// Pushes a list of a message's frames.
static int push_frames(lua_State *L, int channel) {
  int count = 0;
  lua_newtable(L);
  for (bool more = true; more;) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    more = TEMP_FAILURE_RETRY(zmq_msg_recv(&frame, wire.sockets[channel], 0)) >= 0 && zmq_msg_more(&frame);
    lua_pushlstring(L, zmq_msg_data(&frame), zmq_msg_size(&frame));
    lua_rawseti(L, -2, ++count);
    zmq_msg_close(&frame);
  }
  return count;
}

// Valid while the list holds it.
static const char *frame_at(lua_State *L, int list, int index, size_t *length) {
  lua_rawgeti(L, list, index);
  const char *bytes = lua_tolstring(L, -1, length);
  lua_pop(L, 1);
  return bytes;
}

static int jupyter_receive(lua_State *L) {
  int first = luaL_checkoption(L, 1, NULL, CHANNELS), timeout_ms = (int)(1000 * luaL_checknumber(L, 2));
  zmq_pollitem_t items[] = {{wire.sockets[first], 0, ZMQ_POLLIN, 0},
                            {wire.sockets[CONTROL], 0, ZMQ_POLLIN, 0}};
  if (zmq_poll(items, first == SHELL ? 2 : 1, timeout_ms) <= 0) return 0;
  int channel = items[1].revents ? CONTROL : first, count = push_frames(L, channel), list = lua_gettop(L),
      at = 1;
  size_t length = 0, lengths[SIGNED_COUNT];
  while (at <= count && strcmp(frame_at(L, list, at, &length), DELIMITER) != 0) at++;
  if (at + 1 + SIGNED_COUNT > count) return 0;
  const char *given = frame_at(L, list, at + 1, &length), *parts[SIGNED_COUNT];
  for (int i = 0; i < SIGNED_COUNT; i++) parts[i] = frame_at(L, list, at + 2 + i, &lengths[i]);
  Signature due = sign(parts, lengths);
  if (wire.is_signed && (length != strlen(due.digits) || sodium_memcmp(given, due.digits, length) != 0))
    return 0;
  lua_pushstring(L, CHANNELS[channel]);
  lua_createtable(L, at - 1, 0);
  for (int i = 1; i < at; i++) {
    lua_rawgeti(L, list, i);
    lua_rawseti(L, -2, i);
  }
  lua_rawgeti(L, list, at + 2 + HEADER);
  lua_rawgeti(L, list, at + 2 + CONTENT);
  lua_pushstring(L, due.digits);
  return 5;
}

static int jupyter_send(lua_State *L) {
  int channel = luaL_checkoption(L, 1, NULL, CHANNELS);
  luaL_checktype(L, 2, LUA_TTABLE);
  const char *type = luaL_checkstring(L, 3), *parent = luaL_checkstring(L, 4),
             *content = luaL_checkstring(L, 5);
  fflush(stdout);
  catch_up();
  for (int i = 1; i <= (int)lua_objlen(L, 2); i++) {
    size_t length = 0;
    const char *identity = frame_at(L, 2, i, &length);
    send_frame(channel, identity, length, ZMQ_SNDMORE);
  }
  send_message(channel, type, parent, content);
  pthread_mutex_unlock(&wire.lock);
  return 0;
}

static int jupyter_publish(lua_State *L) {
  const char *type = luaL_checkstring(L, 1), *content = luaL_checkstring(L, 2), *parent = lua_tostring(L, 3);
  fflush(stdout);
  catch_up();
  if (parent) {
    free(wire.parent);
    wire.parent = strdup(parent);
  }
  publish(type, content);
  pthread_mutex_unlock(&wire.lock);
  return 0;
}

static int jupyter_close(lua_State *L) {
  (void)L;
  fflush(stdout);
  catch_up();
  dup2(wire.streams[0].original, STDOUT_FILENO);
  dup2(wire.streams[1].original, STDERR_FILENO);
  for (int channel = 0; channel < HEARTBEAT; channel++) {
    zmq_close(wire.sockets[channel]);
    wire.sockets[channel] = NULL;
  }
  pthread_mutex_unlock(&wire.lock);
  TEMP_FAILURE_RETRY(zmq_ctx_term(wire.context));
  pthread_join(wire.thread, NULL);
  return 0;
}

int host_open_jupyter(lua_State *L);

int host_open_jupyter(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"open", jupyter_open},   {"receive", jupyter_receive},
                                       {"send", jupyter_send},   {"publish", jupyter_publish},
                                       {"close", jupyter_close}, {0}};
  lua_newtable(L);
  luaL_setfuncs(L, FUNCTIONS, 0);
  return 1;
}
