#ifndef PRIORSTREAM_LEARN_WIDE_LESSON_H_
#define PRIORSTREAM_LEARN_WIDE_LESSON_H_

namespace priorstream::learn::wide {

// What a learned row says of its score.
struct Lesson {
  // Its label, or its site, less the score; and the inverse of that's variance.
  double innovation = 0;
  double precision = 0;
  double noise = 1;
  // The share of its messages that it may send.
  double sway = 0;
  // From 0 to 1: how well the effects have lately forecast its task's labels.
  double agreement = 0;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_LESSON_H_
