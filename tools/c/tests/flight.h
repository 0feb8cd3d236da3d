// The first row of examples/flights.csv.gz, in every type of cell. The build defines EXPECTED as
// what the command predicts for it with the export, and EXPECTED_DENSE for (1, 0) with the dense model.
#include "pairnet.h"

enum { COLUMNS = 9 };

static void flight(pairnet_cell *row) {
  row[0] = pairnet_integer(1115);
  row[1] = pairnet_unsigned(11);
  row[2] = pairnet_float(4);
  row[3] = pairnet_double(14);
  row[4] = pairnet_text("9E");
  row[5] = pairnet_text(" 2903.0");
  row[6] = pairnet_text("N910XJ");
  row[7] = pairnet_text("JFK");
  row[8] = pairnet_text("CLT");
}

static bool near(float a, float b) { return a - b <= 1e-5f && b - a <= 1e-5f; }
