import type { ComponentChildren } from "preact";
import { Icon } from "./icons.tsx";

export interface Column<T> {
  name: string;
  cell: (row: T) => ComponentChildren;
  /** Its class. A `bar` or a `tick` has no visible name, and a `wide` one needs a wide window. */
  kind?: string;
  /** What the server sorts it by. */
  sort?: string;
}

export interface Order {
  sort: string;
  isAscending: boolean;
  /** By this column, or if it is the present one, the other way round. */
  onSort: (sort: string) => void;
}

interface Props<T> {
  columns: Column<T>[];
  rows: T[];
  keyOf: (row: T) => string;
  order?: Order;
}

/** In a narrow window each row becomes a block, in which every figure has its column's name. */
export function Table<T>({ columns, rows, keyOf, order }: Props<T>) {
  return (
    <table class={`folding ${order ? "sortable" : ""}`}>
      <thead>
        <tr>{columns.map((column) => <Head key={column.name} {...{ column, order }} />)}</tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map(({ name, kind, cell }) => (
              <td key={name} class={kind} data-name={name}>{cell(row)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Head<T>({ column: { name, kind, sort }, order }: { column: Column<T>; order?: Order }) {
  if (!order || !sort) {
    return (
      <th scope="col" class={kind}>
        <span>{name}</span>
      </th>
    );
  }
  const direction = order.isAscending ? "ascending" : "descending";
  return (
    <th scope="col" class={kind} aria-sort={order.sort === sort ? direction : undefined}>
      <button type="button" onClick={() => order.onSort(sort)}>
        {name}
        {order.sort === sort && <Icon name={direction} />}
      </button>
    </th>
  );
}
