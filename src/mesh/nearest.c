// Which axis a wrong name was meant to be.
#include "mesh/mesh.h"

#include <string.h>

enum { COMPARED_BYTES = 64 };
// A letter in the wrong case, or two that changed places, is half as wrong as any other edit.
enum { SLIP = 1, EDIT = 2 };

static int least(int a, int b) {
    return a < b ? a : b;
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static int replacement_cost(char a, char b) {
    return a == b ? 0 : lower(a) == lower(b) ? SLIP : EDIT;
}

// The edit distance as a share of the longer name, or else a short axis would be near everything.
static double unlikeness(const char *a, const char *b) {
    int rows = (int)strnlen(a, COMPARED_BYTES), columns = (int)strnlen(b, COMPARED_BYTES);
    int costs[COMPARED_BYTES + 1][COMPARED_BYTES + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            int cost = (i + j) * EDIT;
            if (i && j)
                cost = least(least(costs[i - 1][j], costs[i][j - 1]) + EDIT,
                             costs[i - 1][j - 1] + replacement_cost(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost = least(cost, costs[i - 2][j - 2] + SLIP);
            costs[i][j] = cost;
        }
    }
    int longer = rows > columns ? rows : columns;
    return longer ? (double)costs[rows][columns] / longer : 0;
}

int ts_nearest_axis(const TsMesh *mesh, const char *name) {
    if (!mesh->rank)
        return -1;
    int nearest = 0;
    for (int axis = 1; axis < mesh->rank; axis++)
        if (unlikeness(mesh->names[axis], name) < unlikeness(mesh->names[nearest], name))
            nearest = axis;
    return ts_find_axis(mesh, mesh->names[nearest]);
}
