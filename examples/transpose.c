/* Transposes a matrix whose rows are spread over the ranks, with one alltoall.
 *
 * Each rank holds ROWS rows of A, and ends with COLUMNS rows of its transpose. The tile of A where my rows meet your
 * columns goes to you. Alltoall moves contiguous blocks, so the layout decides whether tiles need packing first.
 *
 *   tutti run -n 3 ./transpose */
#include "must.h"

enum { ROWS = 3, COLUMNS = 5, TILE = ROWS * COLUMNS };

typedef enum { ROW_MAJOR, COLUMN_MAJOR } layout;

/* One rank's rows of a matrix. */
typedef struct {
    layout layout;
    int rows;
    int columns;
    double *data;
} panel;

static panel panel_create(layout order, int rows, int columns)
{
    panel p = {order, rows, columns, calloc(rows * columns, sizeof(double))};
    if (!p.data)
        abort();
    return p;
}

static double *at(const panel *p, int row, int column)
{
    return &p->data[p->layout == ROW_MAJOR ? row * p->columns + column : column * p->rows + row];
}

/* In column-major order each tile is contiguous already, and arrives by rows of the transpose. In row-major order the
 * tiles are first packed the same way. Either way they are then laid side by side. */
static void transpose(tutti_comm *comm, const panel *a, const panel *t)
{
    panel packed = panel_create(COLUMN_MAJOR, a->rows, a->columns);
    for (int row = 0; a->layout == ROW_MAJOR && row < a->rows; row++)
        for (int column = 0; column < a->columns; column++)
            *at(&packed, row, column) = *at(a, row, column);

    const double *src = a->layout == ROW_MAJOR ? packed.data : a->data;
    must(tutti_alltoall_typed(comm, src, packed.data, TILE, NULL));

    for (int row = 0; row < t->rows; row++)
        for (int column = 0; column < t->columns; column++)
            *at(t, row, column) = packed.data[column / ROWS * TILE + row * ROWS + column % ROWS];
    free(packed.data);
}

static double element_of_a(int row, int column)
{
    return 1000 * row + column;
}

static int count_wrong(tutti_comm *comm, layout order)
{
    int rank = tutti_rank(comm);
    panel a = panel_create(order, ROWS, COLUMNS * tutti_size(comm));
    panel t = panel_create(order, COLUMNS, ROWS * tutti_size(comm));
    for (int row = 0; row < a.rows; row++)
        for (int column = 0; column < a.columns; column++)
            *at(&a, row, column) = element_of_a(rank * ROWS + row, column);

    transpose(comm, &a, &t);

    int wrong = 0;
    for (int row = 0; row < t.rows; row++)
        for (int column = 0; column < t.columns; column++)
            wrong += *at(&t, row, column) != element_of_a(column, rank * COLUMNS + row);
    must(tutti_allreduce_typed(comm, &wrong, &wrong, 1, TUTTI_SUM, NULL));
    free(a.data);
    free(t.data);
    return wrong;
}

int main(void)
{
    tutti_comm *world;
    must(tutti_comm_from_env(NULL, &world));
    int by_rows = count_wrong(world, ROW_MAJOR);
    int by_columns = count_wrong(world, COLUMN_MAJOR);
    if (tutti_rank(world) == 0)
        printf("row-major: %d wrong\ncolumn-major: %d wrong\n", by_rows, by_columns);
    must(tutti_comm_destroy(world));
    return by_rows || by_columns;
}
