//! GLua's spellings to plain Lua, line for line. Plain Lua comes through unchanged.
//!
//! It only tokenises. What is malformed passes through, for Lua's own parser to report.

use bstr::ByteSlice;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LexemeKind {
    /// White space, or one of Lua's own comments.
    Space,
    Word,
    /// A string or a number.
    Literal,
    Symbol,
    /// GLua's `//` and `/* */`.
    CComment,
}

#[derive(Clone, Copy)]
struct Lexeme<'a> {
    kind: LexemeKind,
    text: &'a [u8],
}

/// What a `continue` can be inside of.
#[derive(PartialEq, Eq)]
enum OpenBlock {
    /// `for` or `while`, before its `do`.
    LoopHead,
    Loop {
        /// The index of the lexeme that opens its body. It also makes the name of its label unique.
        start: usize,
        has_continue: bool,
    },
    Function,
    Brackets,
    Other,
}

pub(super) fn translate(source: &[u8]) -> Vec<u8> {
    let lexemes = tokenise(source);
    let mut output: Vec<Vec<u8>> = lexemes.iter().copied().map(respell).collect();
    replace_continues(&lexemes, &mut output);
    output.concat()
}

/// Turns each `continue` into a `goto` to a label at the end of its loop. `output` has one piece for each lexeme.
fn replace_continues(lexemes: &[Lexeme<'_>], output: &mut [Vec<u8>]) {
    let mut code = lexemes
        .iter()
        .copied()
        .enumerate()
        .filter(|(_, lexeme)| !matches!(lexeme.kind, LexemeKind::Space | LexemeKind::CComment))
        .peekable();
    let mut blocks = Vec::new();
    let mut previous = None;
    while let Some((index, lexeme)) = code.next() {
        let next = code.peek().map(|&(_, next)| next);
        match lexeme.text {
            b"end" | b"until" | b")" | b"]" | b"}" => {
                if let Some(OpenBlock::Loop { start, has_continue: true }) = blocks.pop() {
                    add_label(output, start, index, lexeme.text);
                }
            }
            b"continue" if is_statement(previous, next) => {
                let enclosing = blocks.iter_mut().rfind(|block| **block != OpenBlock::Other);
                if let Some(OpenBlock::Loop { start, has_continue }) = enclosing {
                    output[index] = format!("goto continue_{start}").into_bytes();
                    *has_continue = true;
                }
            }
            text => open_block(&mut blocks, text, index),
        }
        previous = Some(lexeme);
    }
}

/// Pushes the block that `text` opens, if it opens one.
fn open_block(blocks: &mut Vec<OpenBlock>, text: &[u8], index: usize) {
    let block = match text {
        b"for" | b"while" => OpenBlock::LoopHead,
        b"do" if blocks.last() == Some(&OpenBlock::LoopHead) => {
            blocks.pop();
            OpenBlock::Loop { start: index, has_continue: false }
        }
        b"repeat" => OpenBlock::Loop { start: index, has_continue: false },
        b"function" => OpenBlock::Function,
        b"do" | b"if" => OpenBlock::Other,
        b"(" | b"[" | b"{" => OpenBlock::Brackets,
        _ => return,
    };
    blocks.push(block);
}

fn add_label(output: &mut [Vec<u8>], start: usize, end: usize, closer: &[u8]) {
    if closer == b"end" {
        // The body gets a block of its own, so that it may end in `return` and declare locals.
        output[start] = b"do do".to_vec();
        output[end] = format!("end ::continue_{start}:: end").into_bytes();
    } else {
        output[end] = format!("::continue_{start}:: until").into_bytes();
    }
}

/// In plain Lua `continue` is a name like any other, so it is the statement only where no name could stand.
fn is_statement(before: Option<Lexeme<'_>>, after: Option<Lexeme<'_>>) -> bool {
    const BEFORE_A_NAME: [&str; 14] = [
        "and", "elseif", "for", "function", "goto", "if", "in", "local", "not", "or", "return", "until", "while", "::",
    ];
    let Some(after) = after else { return false };
    let can_start = before.is_none_or(|before| match before.kind {
        LexemeKind::Word => !BEFORE_A_NAME.iter().any(|keyword| keyword.as_bytes() == before.text),
        // Between two `::` it is the name of a label.
        LexemeKind::Symbol if before.text == b"::" => after.text != b"::",
        LexemeKind::Symbol => matches!(before.text, b")" | b"]" | b"}" | b";" | b"..."),
        _ => true,
    });
    let can_end = after.kind == LexemeKind::Word || matches!(after.text, b";" | b"::");
    can_start && can_end
}

fn respell(Lexeme { kind, text }: Lexeme<'_>) -> Vec<u8> {
    match (kind, text) {
        (LexemeKind::Symbol, b"!=") => b"~=".to_vec(),
        (LexemeKind::Symbol, b"!") => b" not ".to_vec(),
        (LexemeKind::Symbol, b"&&") => b" and ".to_vec(),
        (LexemeKind::Symbol, b"||") => b" or ".to_vec(),
        // Only its line breaks stay, so that errors name the right lines.
        (LexemeKind::CComment, _) => {
            [b' '].into_iter().chain(text.iter().copied().filter(|byte| b"\r\n".contains(byte))).collect()
        }
        _ => text.to_vec(),
    }
}

fn tokenise(mut source: &[u8]) -> Vec<Lexeme<'_>> {
    let mut lexemes = Vec::new();
    while !source.is_empty() {
        let is_shebang = lexemes.is_empty() && source.starts_with(b"#");
        let (kind, length) = if is_shebang { (LexemeKind::Space, line_length(source)) } else { next_lexeme(source) };
        let (text, rest) = source.split_at(length.min(source.len()));
        lexemes.push(Lexeme { kind, text });
        source = rest;
    }
    lexemes
}

fn line_length(source: &[u8]) -> usize {
    source.find_byteset(b"\r\n").unwrap_or(source.len())
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn run_length(source: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    source.iter().take_while(|&&byte| belongs(byte)).count()
}

/// The kind and length of what starts `source`. The length of an unclosed string may reach past the end.
fn next_lexeme(source: &[u8]) -> (LexemeKind, usize) {
    match source {
        [b'-', b'-', rest @ ..] => (LexemeKind::Space, 2 + long_bracket(rest).unwrap_or_else(|| line_length(rest))),
        [b'/', b'/', ..] => (LexemeKind::CComment, line_length(source)),
        [b'/', b'*', rest @ ..] => {
            rest.find(b"*/").map_or((LexemeKind::Symbol, source.len()), |end| (LexemeKind::CComment, end + 4))
        }
        [quote @ (b'"' | b'\''), ..] => {
            let mut index = 1;
            while source.get(index).is_some_and(|byte| byte != quote) {
                index += if source[index] == b'\\' { 2 } else { 1 };
            }
            (LexemeKind::Literal, index + 1)
        }
        [b'[', ..] => long_bracket(source).map_or((LexemeKind::Symbol, 1), |length| (LexemeKind::Literal, length)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            (LexemeKind::Literal, run_length(source, |byte| is_word_byte(byte) || byte == b'.'))
        }
        [b'.', b'.', b'.', ..] => (LexemeKind::Symbol, 3),
        [b'.', b'.', ..] | [b':', b':', ..] | [b'!', b'=', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => {
            (LexemeKind::Symbol, 2)
        }
        [first, ..] if is_space(*first) => (LexemeKind::Space, run_length(source, is_space)),
        [first, ..] if is_word_byte(*first) => (LexemeKind::Word, run_length(source, is_word_byte)),
        _ => (LexemeKind::Symbol, 1),
    }
}

/// The length of the `[==[ ... ]==]` that starts `source`, if one does.
fn long_bracket(source: &[u8]) -> Option<usize> {
    let level = source.strip_prefix(b"[")?.iter().take_while(|&&byte| byte == b'=').count();
    let body = source[1 + level..].strip_prefix(b"[")?;
    let closer = [b"]", &source[1..=level], b"]"].concat();
    Some(body.find(&closer).map_or(source.len(), |end| end + 2 * closer.len()))
}
