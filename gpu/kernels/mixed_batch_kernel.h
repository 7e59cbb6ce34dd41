// Instances of different topologies. A work-group takes one unit after another, and reads each one's steps as data.
// Its signals, and after them its history if that is fresh, are its own part of the scratch.

#ifndef FASCICLE_KERNELS_MIXED_BATCH_KERNEL_H
#define FASCICLE_KERNELS_MIXED_BATCH_KERNEL_H

#include "gpu/kernels/contract.h"
#include "gpu/kernels/elementwise.h"
#include "gpu/kernels/step_kernels.h"
#include "gpu/kernels/thread_context.h"

#define STEP_AS(Step) (*(GLOBAL const Step*)(step + 1))

DEVICE void interpret(const Worker* w, GLOBAL const int* step) {
  switch (step[0]) {
    case STEP_MOVE: run_move(w, STEP_AS(Move)); break;
    case STEP_CHANGE: run_change(w, STEP_AS(Move)); break;
    case STEP_LISTED: run_listed(w, STEP_AS(Fold)); break;
    case STEP_WINDOW: run_window(w, STEP_AS(Fold)); break;
    case STEP_FOLD: run_any_fold(w, STEP_AS(Fold)); break;
    case STEP_SOFTMAX: run_softmax(w, STEP_AS(Softmax)); break;
    case STEP_COMPARE: run_compare(w, STEP_AS(Compare)); break;
    default: run_relax(w, STEP_AS(Relax));
  }
}

// Where a unit goes on after the step that ends at `next`: the same phase, the next time step or the next turn.
DEVICE int next_step(Worker* w, GLOBAL const Resident* own, int next) {
  if (next == own->finish && w->time + 1 < w->job.length) {
    ++w->time;
    return own->forward;
  }
  if (next < own->end || w->sequence + w->columns >= w->last) return next;
  w->sequence += w->columns;
  w->time = 0;
  return own->start;
}

KERNEL(MIXED_THREADS, 6) mixed_kernel(Job job, Place place, int units, Wide clock, int most_history, ARRAYS) {
  LOCAL_ARRAY(spare, MIXED_THREADS);
  const int lane = THREAD % place.columns;
  GLOBAL float* const signals =
      scratch + place.signals + (size_t)GROUP(0) * (place.slots * place.columns + most_history);
  wait_for_last_launch();
  for (int unit = GROUP(0); unit < units; unit += GROUPS(0)) {
    Worker w;
    locate(&w, job, place, unit, lane, PASS_ARRAYS);
    GLOBAL const Resident* const own = (GLOBAL const Resident*)tables + w.instance;
    w.job.clock = own->depth > 0 ? (int)(clock % own->depth) : 0;
    w.history = job.fresh ? signals + place.slots * place.columns : history + own->history;
    w.thread = THREAD;
    w.threads = THREADS;
    w.team.member = THREAD / place.columns;
    w.team.members = THREADS / place.columns;
    w.spare = spare;
    const Column at = {signals + lane, v0 + own->weights, tables + own->tables, place.columns, 1};
    w.at = at;
    const int forgotten = !job.fresh && own->depth > 0 && v1[w.instance] == 0 ? own->remembered : 0;
    for (int i = w.thread; i < forgotten; i += THREADS) w.history[i] = 0;
    BARRIER();
    if (forgotten > 0 && w.thread == 0) v1[w.instance] = 1;
    for (int step = own->prepare; step < own->end; step = next_step(&w, own, step + STEP_WORDS)) {
      interpret(&w, at.tables + step);
      BARRIER();
    }
    if (own->tallies < 0) continue;
    float part = 0;
    EACH(w.team, i, job.outputs) part += slot_at(at, own->tallies + i);
    conclude_loss(&w, part, job.rows);
    BARRIER();
  }
}

#endif
