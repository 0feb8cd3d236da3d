// The host library, through every function.
//   usage: host FLIGHTS EXPORT DENSE SCRATCH-FILE, with EXPECTED defined as for flight.h
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flight.h"

#define CHECK(truth)                                                                      \
  do {                                                                                    \
    if (!(truth)) {                                                                       \
      fprintf(stderr, "line %d: %s; last error: %s\n", __LINE__, #truth, pairnet_error()); \
      exit(1);                                                                            \
    }                                                                                     \
  } while (0)
#define OK(call) CHECK((call) == PAIRNET_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(pairnet_error(), words))

enum { ROWS = 300, THREADS = 4, HOUR = 3 };

static pairnet_cell table[ROWS][COLUMNS];
static float singly[ROWS];

static void *score_again(void *model) {
  CHECK(pairnet_error()[0] == 0);
  for (int row = 0; row < ROWS; row++) {
    float chance;
    OK(pairnet_predict(model, table[row], COLUMNS, &chance));
    CHECK(chance == singly[row]);
  }
  return NULL;
}

static void rows_batches_candidates_and_threads_agree(pairnet_model *model) {
  pairnet_cell hours[ROWS], context[COLUMNS - 1];
  for (int row = 0; row < ROWS; row++) {
    flight(table[row]);
    table[row][HOUR] = hours[row] = pairnet_integer(row % 24);
    OK(pairnet_predict(model, table[row], COLUMNS, &singly[row]));
  }
  for (int at = 0; at < COLUMNS - 1; at++) context[at] = table[0][at + (at >= HOUR)];
  float batch[ROWS], ranked[ROWS];
  size_t varying = HOUR;
  OK(pairnet_predict_batch(model, table[0], ROWS, COLUMNS, batch));
  OK(pairnet_predict_candidates(model, context, COLUMNS - 1, &varying, 1, hours, ROWS, ranked));
  for (int row = 0; row < ROWS; row++) CHECK(batch[row] == singly[row] && near(ranked[row], singly[row]));
  CHECK(singly[6] != singly[19]);
  // Summing the context once rounds differently. Equal bits would mean that whole rows were scored.
  CHECK(memcmp(ranked, singly, sizeof ranked) != 0);

  pthread_t threads[THREADS];
  for (int at = 0; at < THREADS; at++) CHECK(!pthread_create(&threads[at], NULL, score_again, model));
  for (int at = 0; at < THREADS; at++) CHECK(!pthread_join(threads[at], NULL));

  table[279][HOUR] = pairnet_float(1e20f);
  FAILS(pairnet_predict_batch(model, table[0], ROWS, COLUMNS, batch), PAIRNET_BAD_ROW, "row 280");
  varying = COLUMNS;
  FAILS(pairnet_predict_candidates(model, context, COLUMNS - 1, &varying, 1, hours, ROWS, ranked),
        PAIRNET_BAD_ROW, "each column");
}

static void mistakes_are_errors(pairnet_model *model) {
  pairnet_cell row[COLUMNS];
  pairnet_model *none = model;
  float chance;
  flight(row);
  FAILS(pairnet_open("no such file", &none), PAIRNET_IO, "no such file");
  CHECK(none == NULL);
  FAILS(pairnet_open(NULL, &none), PAIRNET_BAD_ARGUMENT, "null");
  FAILS(pairnet_open_bytes("a,b\n", 4, &none), PAIRNET_BAD_MODEL, "not a pairnet model");
  FAILS(pairnet_predict(NULL, row, COLUMNS, &chance), PAIRNET_BAD_ARGUMENT, "null");
  FAILS(pairnet_predict(model, row, COLUMNS, NULL), PAIRNET_BAD_ARGUMENT, "null");
  FAILS(pairnet_predict(model, row, 2, &chance), PAIRNET_BAD_ROW, "tailnum");
  FAILS(pairnet_classify(model, &chance, 1, &chance, 1), PAIRNET_BAD_MODEL, "dense");
  row[0].kind = 99;
  FAILS(pairnet_predict(model, row, COLUMNS, &chance), PAIRNET_BAD_ARGUMENT, "kind");
  CHECK(!pairnet_column(model, COLUMNS) && !pairnet_class(model, 0) && !pairnet_columns(NULL));
  pairnet_free(NULL);
  pairnet_learner_free(NULL);
}

static void an_export_opens_from_bytes_and_cannot_learn(const char *path) {
  static char bytes[100000];
  FILE *file = fopen(path, "rb");
  CHECK(file);
  size_t len = fread(bytes + 1, 1, sizeof bytes - 1, file);
  fclose(file);
  pairnet_model *model;
  pairnet_learner *learner;
  pairnet_cell row[COLUMNS];
  float chance;
  flight(row);
  OK(pairnet_open_bytes(bytes + 1, len, &model));
  bytes[len / 2] ^= 1;
  OK(pairnet_predict(model, row, COLUMNS, &chance));
  CHECK(near(chance, EXPECTED));
  FAILS(pairnet_learner_resume(model, &learner), PAIRNET_BAD_MODEL, "export");
  pairnet_free(model);
  FAILS(pairnet_open_bytes(bytes + 1, len, &model), PAIRNET_BAD_MODEL, "damaged");
}

static void a_resumed_learner_saves_what_it_learned(pairnet_model *model, const char *path) {
  pairnet_learner *learner;
  pairnet_model *saved;
  pairnet_cell row[COLUMNS];
  float before, returned, after, reopened;
  flight(row);
  OK(pairnet_predict(model, row, COLUMNS, &before));
  OK(pairnet_learner_resume(model, &learner));
  OK(pairnet_learn(learner, row, COLUMNS, true, 1, &returned));
  FAILS(pairnet_learn(learner, row, COLUMNS, true, NAN, NULL), PAIRNET_BAD_ROW, "weight");
  OK(pairnet_learner_predict(learner, row, COLUMNS, &after));
  OK(pairnet_save(learner, path));
  OK(pairnet_open(path, &saved));
  OK(pairnet_predict(saved, row, COLUMNS, &reopened));
  CHECK(returned == before && after > before && reopened == after);
  pairnet_free(saved);
  pairnet_learner_free(learner);
}

static void a_dense_model_classifies(const char *path) {
  pairnet_model *model;
  float corner[] = {1, 0}, chances[2];
  OK(pairnet_open(path, &model));
  CHECK(pairnet_classes(model) == 2 && !strcmp(pairnet_class(model, 0), "other"));
  OK(pairnet_classify(model, corner, 2, chances, 2));
  CHECK(near(chances[0], EXPECTED_DENSE));
  FAILS(pairnet_classify(model, corner, 2, chances, 1), PAIRNET_BAD_ARGUMENT, "class");

  pairnet_cell row[2] = {pairnet_text("1"), pairnet_text("0")};
  pairnet_learner *learner;
  FAILS(pairnet_predict(model, row, 2, chances), PAIRNET_BAD_MODEL, "sparse");
  FAILS(pairnet_predict_batch(model, row, 1, 2, chances), PAIRNET_BAD_MODEL, "sparse");
  FAILS(pairnet_learner_resume(model, &learner), PAIRNET_BAD_MODEL, "sparse");
  pairnet_free(model);
}

static pairnet_model *model;

// By now the main thread has lost its storage.
static void predicting_works_at_exit(void) {
  float chance;
  if (pairnet_predict(model, table[0], COLUMNS, &chance) != PAIRNET_OK || chance != singly[0]) abort();
  pairnet_free(model);
}

int main(int argc, char **argv) {
  CHECK(argc == 5);
  OK(pairnet_open(argv[1], &model));
  CHECK(pairnet_columns(model) == COLUMNS && !strcmp(pairnet_column(model, HOUR), "hour"));
  mistakes_are_errors(model);
  rows_batches_candidates_and_threads_agree(model);
  a_resumed_learner_saves_what_it_learned(model, argv[4]);
  CHECK(atexit(predicting_works_at_exit) == 0);
  an_export_opens_from_bytes_and_cannot_learn(argv[2]);
  a_dense_model_classifies(argv[3]);
  return 0;
}
