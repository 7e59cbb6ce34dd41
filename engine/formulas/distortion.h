// Augmentation: a random affine map for each image, through which a load samples it bilinearly.

#ifndef FASCICLE_FORMULAS_DISTORTION_H
#define FASCICLE_FORMULAS_DISTORTION_H

#include "engine/formulas/dialect.h"
#include "engine/formulas/random.h"
#include "engine/formulas/steps.h"

// The largest distortions, either way.
#define DISTORTION_TURN 0.10510424F  // the tangent of half the angle, which is 12 degrees
#define DISTORTION_ZOOM 0.12F        // along each axis
#define DISTORTION_SHIFT 0.0714286F  // of the image's side: 2 pixels in 28

// The pixel (y, x) is taken from (y_by_y * y + y_by_x * x + y_shift, x_by_y * y + x_by_x * x + x_shift).
typedef struct {
  float y_by_y;
  float y_by_x;
  float y_shift;
  float x_by_y;
  float x_by_x;
  float x_shift;
} Affine;

// Maps the low 16 bits to (-1, 1).
INDEXING float signed_unit(unsigned bits) { return ((float)(bits & 0xFFFFU) - 32767.5F) * (1.0F / 32768); }

// `sequence` counts through the epoch, so an image that comes twice is distorted anew.
INDEXING Affine distortion_of(PassArgs args, ConvGeometry s, int instance, int epoch, int sequence) {
  const Philox drawn =
      draw(args.seed_low, args.seed_high, STREAM_DISTORTIONS, args.first_instance + instance, epoch, sequence);
  const float t = DISTORTION_TURN * signed_unit(drawn.word[0]);
  const float cosine = (1 - t * t) / (1 + t * t);
  const float sine = 2 * t / (1 + t * t);
  const float y_zoom = 1 + DISTORTION_ZOOM * signed_unit(drawn.word[1]);
  const float x_zoom = 1 + DISTORTION_ZOOM * signed_unit(drawn.word[1] >> 16U);
  const float middle_y = 0.5F * (float)(s.source_rows - 1);
  const float middle_x = 0.5F * (float)(s.source_columns - 1);
  Affine map = {y_zoom * cosine, y_zoom * sine, 0, -x_zoom * sine, x_zoom * cosine, 0};
  map.y_shift = middle_y - map.y_by_y * middle_y - map.y_by_x * middle_x +
                DISTORTION_SHIFT * (float)s.source_rows * signed_unit(drawn.word[2]);
  map.x_shift = middle_x - map.x_by_y * middle_y - map.x_by_x * middle_x +
                DISTORTION_SHIFT * (float)s.source_columns * signed_unit(drawn.word[3]);
  return map;
}

// The four values of an image that one distorted value lies between. Beyond the image its edges repeat.
typedef struct {
  int first;  // the index of the upper left one
  int right;  // the distance to its neighbours
  int down;
  float across_share;  // of those neighbours
  float down_share;
} Bilinear;

INDEXING float clamped_coordinate(float coordinate, int size) {
  return coordinate<0 ? 0 : coordinate>(float)(size - 1) ? (float)(size - 1) : coordinate;
}

// For the first channel of the pixel (y, x).
INDEXING Bilinear bilinear_at(ConvGeometry s, Affine map, int y, int x) {
  const float from_y = clamped_coordinate(map.y_by_y * (float)y + map.y_by_x * (float)x + map.y_shift, s.source_rows);
  const float from_x =
      clamped_coordinate(map.x_by_y * (float)y + map.x_by_x * (float)x + map.x_shift, s.source_columns);
  const int top = (int)from_y;
  const int left = (int)from_x;
  const Bilinear found = {
      (top * s.source_columns + left) * s.source_channels, left + 1 < s.source_columns ? s.source_channels : 0,
      top + 1 < s.source_rows ? s.source_columns * s.source_channels : 0, from_x - (float)left, from_y - (float)top};
  return found;
}

// A macro, because `image` is in an address space on a GPU.
#define INTERPOLATED(image, at)                                                                                      \
  interpolate(                                                                                                       \
      interpolate((image)[(at).first], (image)[(at).first + (at).right], (at).across_share),                         \
      interpolate((image)[(at).first + (at).down], (image)[(at).first + (at).down + (at).right], (at).across_share), \
      (at).down_share)

INDEXING float interpolate(float a, float b, float share) { return a + share * (b - a); }

#endif
