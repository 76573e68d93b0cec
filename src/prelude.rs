//! The traits that put `par_iter` and its relatives in scope.
