//! Misuse that must not compile. Each case has a twin that differs only in the mistake and does
//! compile, so that the case cannot fail for another reason. Nightly also checks the error codes.

/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// leafcutter::join(|| (), || *shared);
/// ```
/// ```
/// let shared = std::sync::Arc::new(1);
/// leafcutter::join(|| (), || *shared);
/// ```
struct JoinCapturesRc;

/// ```compile_fail,E0277
/// leafcutter::join(|| (), || std::rc::Rc::new(1));
/// ```
/// ```
/// leafcutter::join(|| (), || std::sync::Arc::new(1));
/// ```
struct JoinReturnsRc;

/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// leafcutter::scope(|s| s.spawn(move |_| drop(shared)));
/// ```
/// ```
/// let shared = std::sync::Arc::new(1);
/// leafcutter::scope(|s| s.spawn(move |_| drop(shared)));
/// ```
struct ScopeTaskCapturesRc;

/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// leafcutter::spawn(move || drop(shared));
/// ```
/// ```
/// let shared = std::sync::Arc::new(1);
/// leafcutter::spawn(move || drop(shared));
/// ```
struct DetachedTaskCapturesRc;

/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// leafcutter::Pool::builder().build().unwrap().run(|| *shared);
/// ```
/// ```
/// let shared = std::rc::Rc::new(1);
/// leafcutter::Pool::builder().build().unwrap().install(|| *shared);
/// ```
struct RunCapturesRc;

/// ```compile_fail,E0373
/// leafcutter::scope(|s| {
///     let local = 1;
///     s.spawn(|_| assert_eq!(local, 1));
/// });
/// ```
/// ```
/// let local = 1;
/// leafcutter::scope(|s| {
///     s.spawn(|_| assert_eq!(local, 1));
/// });
/// ```
struct TaskBorrowsFromTheBody;

/// ```compile_fail,E0597
/// leafcutter::scope(|outer| {
///     outer.spawn(|outer| {
///         let local = 1;
///         leafcutter::scope(|inner| outer.spawn(|_| assert_eq!(local, 1)));
///     });
/// });
/// ```
/// ```
/// leafcutter::scope(|outer| {
///     outer.spawn(|outer| {
///         let local = 1;
///         leafcutter::scope(|inner| inner.spawn(|_| assert_eq!(local, 1)));
///     });
/// });
/// ```
struct OuterTaskBorrowsFromAnInnerScope;

/// ```compile_fail,E0373
/// let local = 1;
/// leafcutter::spawn(|| assert_eq!(local, 1));
/// ```
/// ```
/// let local = 1;
/// leafcutter::spawn(move || assert_eq!(local, 1));
/// ```
struct DetachedTaskBorrows;

/// ```compile_fail,E0521
/// let mut kept = None;
/// leafcutter::scope(|s| kept = Some(s));
/// ```
/// ```
/// let mut kept = None;
/// leafcutter::scope(|s| kept = Some(format!("{s:?}")));
/// ```
struct ScopeEscapesItsBody;

/// Each task gets a handle of its own, which ends with the task.
/// ```compile_fail,E0521
/// leafcutter::scope(|s| s.spawn(|s| s.spawn(move |_| s.spawn(|_| ()))));
/// ```
/// ```
/// leafcutter::scope(|s| s.spawn(|s| s.spawn(move |s| s.spawn(|_| ()))));
/// ```
struct ScopeEscapesItsTask;

/// A scope with a shorter lifetime would accept shorter borrows. This error has no code.
/// ```compile_fail
/// use leafcutter::Scope;
/// fn cast<'a, 'short, 'long: 'short>(s: &'a Scope<'long>) -> &'a Scope<'short> { s }
/// ```
/// ```
/// use leafcutter::Scope;
/// fn cast<'a, 'short, 'long: 'short>(s: &'a Scope<'long>) -> &'a Scope<'long> { s }
/// ```
struct ScopeShortensItsLifetime;

/// ```compile_fail,E0499
/// let (mut a, mut b) = (0, 0);
/// leafcutter::join(|| a += 1, || a += 1);
/// ```
/// ```
/// let (mut a, mut b) = (0, 0);
/// leafcutter::join(|| a += 1, || b += 1);
/// ```
struct HalvesShareOneMutableBorrow;

/// ```compile_fail,E0499
/// let (mut a, mut b) = (0, 0);
/// leafcutter::scope(|s| {
///     s.spawn(|_| a += 1);
///     s.spawn(|_| a += 1);
/// });
/// ```
/// ```
/// let (mut a, mut b) = (0, 0);
/// leafcutter::scope(|s| {
///     s.spawn(|_| a += 1);
///     s.spawn(|_| b += 1);
/// });
/// ```
struct TasksShareOneMutableBorrow;
