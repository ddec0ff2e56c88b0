// Pictures go to ffmpeg as raw bytes. They go through a socket, which unlike a pipe can report that the other
// end has died without raising SIGPIPE. No shell sees the path.
#include "io/video.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/simd.h"
#include "core/threads.h"
#include "io/pixels.h"

enum { PIECE_BYTES = 1 << 16, WORD_BYTES = 32, REASON_BYTES = 300 };

static int spawn(NeapVideo *video, int input, int frames_per_second) {
  char size[WORD_BYTES], rate[WORD_BYTES], threads[WORD_BYTES], *target = NULL;
  snprintf(size, sizeof size, "%dx%d", (int)video->shape.size[1], (int)video->shape.size[0]);
  snprintf(rate, sizeof rate, "%d", frames_per_second);
  snprintf(threads, sizeof threads, "%d", neap_threads());
  // Without the prefix, a name with a colon would choose a protocol.
  if (asprintf(&target, "file:%s", video->path) < 0) return ENOMEM;
  // clang-format off
  const char *words[] = {
      "ffmpeg", "-loglevel", "error", "-y",
      "-f", "rawvideo", "-pixel_format", "rgb24", "-video_size", size, "-framerate", rate, "-i", "pipe:0",
      "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709", "-pix_fmt", "yuv420p",
      "-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "iec61966-2-1",
      "-crf", "18", "-threads", threads, "-movflags", "+faststart", "-f", "mp4", target, NULL};
  // clang-format on
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(video->log), STDERR_FILENO);
  pid_t encoder = 0;
  int problem = posix_spawnp(&encoder, words[0], &actions, NULL, (char *const *)words, environ);
  video->encoder = problem ? 0 : encoder;
  posix_spawn_file_actions_destroy(&actions);
  free(target);
  return problem;
}

bool neap_video_open(NeapVideo *video, const char *path, int width, int height, int frames_per_second) {
  *video = (NeapVideo){.path = strdup(path), .shape = NEAP_SHAPE(height, width, 3), .log = tmpfile()};
  int ends[2];
  NEAP_REQUIRE(video->path && video->log && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0,
               "%s: cannot start ffmpeg (%s)", path, strerror(errno));
  int problem = spawn(video, ends[1], frames_per_second);
  close(ends[1]);
  video->socket = ends[0];
  if (problem) close(ends[0]);
  NEAP_REQUIRE(problem != ENOENT, "%s: MP4 needs ffmpeg, which is not on the PATH; a .png is animated too",
               path);
  NEAP_REQUIRE(!problem, "%s: cannot start ffmpeg (%s)", path, strerror(problem));
  return true;
}

// Ends the encoder's input, and tells whether it then succeeded.
static bool wait_for_encoder(NeapVideo *video) {
  close(video->socket);
  int status = -1;
  while (waitpid(video->encoder, &status, 0) < 0 && errno == EINTR) continue;
  video->encoder = 0;
  return status == 0;
}

static bool fail_as_logged(const NeapVideo *video) {
  char reason[REASON_BYTES] = "";
  bool has_reason = fseek(video->log, 0, SEEK_SET) == 0 && fgets(reason, sizeof reason, video->log);
  reason[strcspn(reason, "\r\n")] = 0;
  return neap_proceed() &&
         NEAP_FAIL("%s: ffmpeg failed (%s)", video->path, has_reason ? reason : "no reason given");
}

static bool send_all(NeapVideo *video, const uint8_t *bytes, int64_t count) {
  while (count > 0) {
    if (!neap_proceed()) return false;
    ssize_t sent = send(video->socket, bytes, (size_t)count, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) {
      wait_for_encoder(video);
      return fail_as_logged(video);
    }
    bytes += sent, count -= sent;
  }
  return true;
}

bool neap_video_add(NeapVideo *video, const NeapTensor *picture) {
  NEAP_REQUIRE(video->encoder, "%s: ffmpeg has ended", video->path);
  NEAP_REQUIRE(picture->type == NEAP_FLOAT32 && neap_same_shape(picture->shape, video->shape),
               "%s: a frame's picture has shape %s, but the first has %s", video->path,
               neap_shape_text(picture->shape).text, neap_shape_text(video->shape).text);
  uint8_t bytes[PIECE_BYTES];
  for (int64_t first = 0, total = neap_count(picture); first < total; first += PIECE_BYTES) {
    int64_t count = neap_min(PIECE_BYTES, total - first);
    for (int64_t i = 0; i < count; i++) bytes[i] = neap_byte_of(picture->floats[first + i]);
    if (!send_all(video, bytes, count)) return false;
  }
  return true;
}

bool neap_video_finish(NeapVideo *video) {
  NEAP_REQUIRE(video->encoder, "%s: ffmpeg has ended", video->path);
  return wait_for_encoder(video) || fail_as_logged(video);
}

void neap_video_close(NeapVideo *video) {
  if (video->encoder) {
    kill(video->encoder, SIGKILL);
    wait_for_encoder(video);
  }
  if (video->log) fclose(video->log);
  free(video->path);
  *video = (NeapVideo){0};
}
