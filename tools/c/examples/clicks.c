// Learns which advert suits which page, saves the model, and ranks adverts with it.
//   usage: clicks MODEL-TO-WRITE
#include <stdio.h>
#include <stdlib.h>

#include "pairnet.h"

static void check(pairnet_status status) {
  if (status != PAIRNET_OK) {
    fprintf(stderr, "error: %s\n", pairnet_error());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  const char *columns[] = {"page", "hour", "advert"};
  const char *pages[] = {"sport", "travel", "food"}, *adverts[] = {"boots", "flights", "pans"};

  pairnet_learner *learner;
  check(pairnet_learner_new(columns, NULL, 3, &learner));
  for (int view = 0; view < 900; view++) {
    int page = view % 3, advert = view / 3 % 3;
    pairnet_cell row[] = {pairnet_text(pages[page]), pairnet_integer(view % 23),
                          pairnet_text(adverts[advert])};
    check(pairnet_learn(learner, row, 3, page == advert, 1, NULL));
  }
  check(pairnet_save(learner, argv[1]));
  pairnet_learner_free(learner);

  pairnet_model *model;
  check(pairnet_open(argv[1], &model));
  pairnet_cell context[] = {pairnet_text("travel"), pairnet_integer(19)}, candidates[3];
  for (int advert = 0; advert < 3; advert++) candidates[advert] = pairnet_text(adverts[advert]);
  size_t varying[] = {2};
  float chances[3];
  check(pairnet_predict_candidates(model, context, 2, varying, 1, candidates, 3, chances));
  for (int advert = 0; advert < 3; advert++) printf("%-8s %.3f\n", adverts[advert], chances[advert]);
  pairnet_free(model);
  return chances[1] > chances[0] && chances[1] > chances[2] ? 0 : 1;
}
