//! Cutting YAML texts between documents, so that several cores can read them. Reading takes most of a large check.

use std::thread;

/// Small enough to share a large text evenly, and large enough that a thread for each costs nothing.
const PIECE_BYTES: usize = 1 << 20;
/// The YAML library recurses for each level of nesting.
const STACK_BYTES: usize = 8 << 20;

/// Whole documents of one text.
pub struct Piece<'a> {
    /// The position of that text among the manifests.
    pub index: usize,
    pub lines_before: u64,
    pub text: &'a str,
}

pub fn cut(index: usize, text: &str) -> Vec<Piece<'_>> {
    // A directive, such as `%TAG`, belongs to the document that follows it.
    let has_directives = text.contains("\n%");
    let (mut pieces, mut rest, mut lines_before) = (Vec::new(), text, 0);
    while !rest.is_empty() {
        let end = if has_directives { rest.len() } else { end_of_piece(rest) };
        let (piece, after) = rest.split_at(end);
        pieces.push(Piece { index, lines_before, text: piece });
        lines_before += piece.matches('\n').count() as u64;
        rest = after;
    }
    pieces
}

/// A line of `---` starts a document wherever it stands. YAML allows it in no value, not even a quoted one.
fn end_of_piece(text: &str) -> usize {
    let earliest = text.ceil_char_boundary(PIECE_BYTES);
    let mut lines = text[earliest..].match_indices("\n---").map(|(at, _)| earliest + at + 1);
    lines.find(|start| text[start + 3..].starts_with(['\n', '\r', ' ', '\t'])).unwrap_or(text.len())
}

/// What `read` makes of each piece, in order. Only a few are read ahead, so a caller that stops at an error wastes little.
pub fn read_each<T: Send>(pieces: &[Piece], read: fn(&Piece) -> T) -> impl Iterator<Item = T> {
    let at_once = 2 * thread::available_parallelism().map_or(1, usize::from);
    pieces.chunks(at_once).flat_map(move |batch| {
        thread::scope(|scope| {
            let start = |piece| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || read(piece));
            let running: Vec<_> = batch.iter().map(|piece| start(piece).expect("a thread can be started")).collect();
            Vec::from_iter(running.into_iter().map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it))))
        })
    })
}
