// OBJ and STL files. Of an OBJ only the vertices and faces count. A polygon becomes a fan of triangles, which
// has its winding number even if it is concave. An STL's normals are ignored, since the order of its corners
// says the same.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "geometry/solid.h"

enum { STL_HEADER = 84, STL_FACET = 50, LONGEST_NUMBER = 400 };
static const double FARTHEST = 1e15;

typedef struct {
  const char *path;
  char *bytes; // with a zero after the last
  size_t size, at;
  long long line;
  const char *word; // the latest one read
  int length;
  List corners; // of Vector
} Reader;

static bool read_file(Reader *reader) {
  struct stat info;
  NEAP_REQUIRE(stat(reader->path, &info) == 0, "%s: %s", reader->path,
               errno == ENOENT ? "no such file" : strerror(errno));
  NEAP_REQUIRE(S_ISREG(info.st_mode), "%s: not a file", reader->path);
  NEAP_REQUIRE(info.st_size > 0, "%s: the file is empty", reader->path);
  reader->size = (size_t)info.st_size;
  reader->bytes = neap_allocate(reader->size + 1);
  NEAP_REQUIRE(reader->bytes, "%s: %s", reader->path, neap_error());
  FILE *file = fopen(reader->path, "rbe");
  NEAP_REQUIRE(file, "%s: %s", reader->path, strerror(errno));
  bool ok = fread(reader->bytes, 1, reader->size, file) == reader->size;
  fclose(file);
  reader->bytes[reader->size] = 0;
  return ok || NEAP_FAIL("%s: cannot read the whole file", reader->path);
}

static bool starts_with(const Reader *reader, size_t at, const char *text) {
  return at + strlen(text) <= reader->size && memcmp(reader->bytes + at, text, strlen(text)) == 0;
}

// Narrows UTF-16 to bytes. Only ASCII has a meaning in these files.
static void decode(Reader *reader) {
  const unsigned char *units = (const unsigned char *)reader->bytes;
  bool is_big =
      starts_with(reader, 0, "\xFE\xFF") || (reader->size > 3 && !units[0] && units[1] && !units[2]);
  bool is_little =
      starts_with(reader, 0, "\xFF\xFE") || (reader->size > 3 && units[0] && !units[1] && !units[3]);
  if (!is_big && !is_little) return;
  reader->size /= 2;
  for (size_t i = 0; i < reader->size; i++) {
    unsigned unit = units[2 * i + is_big] | (unsigned)units[2 * i + !is_big] << 8;
    reader->bytes[i] = (char)(unit < 0x80 ? unit : unit == 0xA0 || unit == 0xFEFF ? ' ' : '?');
  }
  reader->bytes[reader->size] = 0;
}

static bool ends_line(char byte) {
  return byte == '\n' || byte == '\r' || byte == 0;
}

// How many bytes of blank start here: a space, a control character, a no-break space or a byte order mark.
static int blank_length(const Reader *reader, size_t at) {
  unsigned char byte = (unsigned char)reader->bytes[at];
  if (byte < 0x80) return byte <= ' ' && !ends_line((char)byte);
  return starts_with(reader, at, "\xC2\xA0") ? 2 : starts_with(reader, at, "\xEF\xBB\xBF") ? 3 : byte == 0xA0;
}

// False at the end of the file.
static bool next_line(Reader *reader) {
  while (!ends_line(reader->bytes[reader->at])) reader->at++;
  if (reader->at == reader->size) return false;
  reader->at += starts_with(reader, reader->at, "\r\n") ? 2 : 1;
  reader->line++;
  return true;
}

static bool continues_line(const Reader *reader, size_t at) {
  if (reader->bytes[at++] != '\\') return false;
  while (blank_length(reader, at)) at += (size_t)blank_length(reader, at);
  return ends_line(reader->bytes[at]);
}

// False at the end of the line, or at a comment. A backslash at the end joins the next line on.
static bool next_word(Reader *reader) {
  do
    while (blank_length(reader, reader->at)) reader->at += (size_t)blank_length(reader, reader->at);
  while (continues_line(reader, reader->at) && next_line(reader));
  size_t start = reader->at;
  while (!ends_line(reader->bytes[reader->at]) && reader->bytes[reader->at] != '#' &&
         !blank_length(reader, reader->at) && !continues_line(reader, reader->at))
    reader->at++;
  reader->word = reader->bytes + start;
  reader->length = reader->at - start > LONGEST_NUMBER ? LONGEST_NUMBER : (int)(reader->at - start);
  return reader->length > 0;
}

static bool word_is(const Reader *reader, const char *keyword) {
  return (size_t)reader->length == strlen(keyword) &&
         strncasecmp(reader->word, keyword, strlen(keyword)) == 0;
}

static bool fail_at_word(const Reader *reader, const char *problem) {
  return NEAP_FAIL("%s:%lld: '%.*s' %s", reader->path, reader->line,
                   reader->length < 40 ? reader->length : 40, reader->word, problem);
}

// Some programs write their country's decimal comma, which cannot be mistaken where blanks separate the
// numbers.
static bool read_point(Reader *reader, List *points) {
  Vector *point = neap_list_add(points, sizeof *point);
  for (int axis = 0; point && axis < 3; axis++) {
    NEAP_REQUIRE(next_word(reader), "%s:%lld: a vertex needs 3 numbers, but has %d", reader->path,
                 reader->line, axis);
    char text[LONGEST_NUMBER + 1], *end, *comma;
    memcpy(text, reader->word, (size_t)reader->length);
    text[reader->length] = 0;
    if ((comma = strchr(text, ',')) && comma[1]) *comma = '.';
    point->at[axis] = strtod(text, &end);
    if (*end) return fail_at_word(reader, "is not a number");
    if (!(fabs(point->at[axis]) <= FARTHEST))
      return fail_at_word(reader, "is not a number from -1e15 to 1e15");
  }
  return point;
}

static bool has_room(const Reader *reader, int64_t triangles) {
  NEAP_REQUIRE(triangles <= NEAP_MAX_TRIANGLES, "%s: a mesh has at most %d triangles", reader->path,
               NEAP_MAX_TRIANGLES);
  return neap_proceed();
}

// A face may name vertices that come later, so it is kept as numbers until the file ends.
typedef struct {
  int64_t vertices[3];
  long long line;
} Face;

static bool read_face(Reader *reader, int64_t vertices, List *faces) {
  int64_t first = 0, previous = 0, count = 0;
  for (; next_word(reader); count++) {
    char *end;
    int64_t vertex = strtoll(reader->word, &end, 10);
    if (end == reader->word || (end != reader->word + reader->length && *end != '/'))
      return fail_at_word(reader, "is not the number of a vertex");
    if (vertex == 0 || vertex < -vertices) return fail_at_word(reader, "names no vertex (they count from 1)");
    vertex += vertex < 0 ? vertices : -1;
    if (count == 0) first = vertex;
    if (count >= 2) {
      Face *face = has_room(reader, faces->count + 1) ? neap_list_add(faces, sizeof *face) : NULL;
      if (!face) return false;
      *face = (Face){{first, previous, vertex}, reader->line};
    }
    previous = vertex;
  }
  return count >= 3 || NEAP_FAIL("%s:%lld: a face needs 3 vertices or more, but has %d", reader->path,
                                 reader->line, (int)count);
}

static bool place_faces(Reader *reader, const List *vertices, const List *faces) {
  for (int64_t i = 0; i < 3 * faces->count; i++) {
    const Face *face = (const Face *)faces->items + i / 3;
    NEAP_REQUIRE(vertices->items && face->vertices[i % 3] < vertices->count,
                 "%s:%lld: there is no vertex %lld: the file has %lld", reader->path, face->line,
                 (long long)face->vertices[i % 3] + 1, (long long)vertices->count);
    Vector *corner = neap_list_add(&reader->corners, sizeof *corner);
    if (!corner) return false;
    *corner = ((const Vector *)vertices->items)[face->vertices[i % 3]];
  }
  return true;
}

static bool read_obj(Reader *reader) {
  List vertices = {0}, faces = {0};
  bool ok = true;
  do {
    next_word(reader);
    if (word_is(reader, "v"))
      ok = read_point(reader, &vertices);
    else if (word_is(reader, "f"))
      ok = read_face(reader, vertices.count, &faces);
  } while (ok && next_line(reader));
  ok = ok && place_faces(reader, &vertices, &faces);
  neap_free(vertices.items);
  neap_free(faces.items);
  return ok;
}

// Lines mean nothing, except that a solid's name runs to the end of its own.
static bool read_text_stl(Reader *reader) {
  int64_t closed = 0;
  bool is_open = false;
  do {
    while (next_word(reader)) {
      if (word_is(reader, "solid") || word_is(reader, "endsolid")) {
        is_open = word_is(reader, "solid");
        break;
      }
      if (word_is(reader, "vertex") && !read_point(reader, &reader->corners)) return false;
      if (!word_is(reader, "endloop")) continue;
      NEAP_REQUIRE(reader->corners.count == closed + 3, "%s:%lld: a facet needs 3 vertices, but has %lld",
                   reader->path, reader->line, (long long)(reader->corners.count - closed));
      closed += 3;
      if (!has_room(reader, closed / 3)) return false;
    }
  } while (next_line(reader));
  NEAP_REQUIRE(reader->corners.count == closed && (!is_open || closed == 0),
               "%s: the file is truncated: it ends before 'endsolid'", reader->path);
  return true;
}

static uint32_t little_endian(const char *bytes) {
  const unsigned char *at = (const unsigned char *)bytes;
  return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

// A binary file may start with "solid" too. But four letters as its count would be past the limit, and UTF-16
// has a zero in every other byte.
static bool is_binary_stl(const Reader *reader) {
  if (reader->size < STL_HEADER) return false;
  if (STL_HEADER + STL_FACET * (size_t)little_endian(reader->bytes + 80) == reader->size) return true;
  int zeros[2] = {0};
  for (size_t i = 0; i < STL_HEADER + STL_FACET && i < reader->size; i++) zeros[i % 2] += !reader->bytes[i];
  return (unsigned char)reader->bytes[83] < '\t' && (zeros[0] > 0) == (zeros[1] > 0);
}

static bool read_binary_stl(Reader *reader) {
  int64_t count = little_endian(reader->bytes + 80),
          held = (int64_t)((reader->size - STL_HEADER) / STL_FACET);
  if (count == 0) count = held; // from a program that streams its facets
  NEAP_REQUIRE(count <= held, "%s: the file is truncated: it holds %lld of its %lld triangles", reader->path,
               (long long)held, (long long)count);
  if (!has_room(reader, count)) return false;
  for (int64_t i = 0; i < 3 * count; i++) {
    Vector *corner = neap_list_add(&reader->corners, sizeof *corner);
    if (!corner) return false;
    for (int axis = 0; axis < 3; axis++) {
      uint32_t bits =
          little_endian(reader->bytes + STL_HEADER + i / 3 * STL_FACET + 12 * (1 + i % 3) + 4 * axis);
      float value;
      memcpy(&value, &bits, sizeof value);
      NEAP_REQUIRE(fabsf(value) <= FARTHEST, "%s: triangle %lld holds %g, which is not from -1e15 to 1e15",
                   reader->path, (long long)i / 3 + 1, value);
      corner->at[axis] = value;
    }
  }
  return true;
}

static bool read_corners(Reader *reader) {
  const char *dot = strrchr(reader->path, '.');
  bool is_stl = dot && strcasecmp(dot, ".stl") == 0;
  NEAP_REQUIRE(is_stl || (dot && strcasecmp(dot, ".obj") == 0), "%s: a mesh's file must end in .obj or .stl",
               reader->path);
  if (!read_file(reader)) return false;
  if (is_stl && is_binary_stl(reader)) return read_binary_stl(reader);
  decode(reader);
  return is_stl ? read_text_stl(reader) : read_obj(reader);
}

bool neap_read_triangles(NeapTensor *out, const char *path) {
  Reader reader = {.path = path, .line = 1};
  bool ok = read_corners(&reader) && (reader.corners.items || NEAP_FAIL("%s: the file holds no faces", path));
  neap_free(reader.bytes);
  ok = ok && neap_empty_as(out, NEAP_FLOAT64, NEAP_SHAPE(reader.corners.count / 3, 3, 3));
  if (ok) memcpy(out->doubles, reader.corners.items, neap_bytes(out));
  neap_free(reader.corners.items);
  return ok;
}
