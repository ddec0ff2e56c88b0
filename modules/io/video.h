// MP4 files, encoded by the program ffmpeg, which is looked for on the PATH.
//
// Messages have the form "PATH: cause".
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "core/tensor.h"

// Zeroed, it is closed.
typedef struct {
  char *path;
  NeapShape shape; // of a picture
  pid_t encoder;
  int socket; // its input, while it runs
  FILE *log;  // what it says
} NeapVideo;

// An odd width or height gains a pixel, since players need even ones.
bool neap_video_open(NeapVideo *video, const char *path, int width, int height, int frames_per_second);

// A picture is float32 [height, width, 3], from 0 to 1, top row first.
bool neap_video_add(NeapVideo *video, const NeapTensor *picture);

// Waits until the file is whole.
bool neap_video_finish(NeapVideo *video);

// Stops the encoder, if it still runs.
void neap_video_close(NeapVideo *video);
