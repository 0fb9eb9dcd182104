//! GLua's spellings to plain Lua, line for line. Plain Lua comes through unchanged.
//!
//! It only tokenises. What is malformed passes through, for Lua's own parser to report.

use bstr::ByteSlice;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// White space or a comment.
    Space,
    Word,
    /// A string or a number.
    Literal,
    Symbol,
    LineComment,
    BlockComment,
}

/// What a `continue` can be inside of.
#[derive(PartialEq, Eq)]
enum Block {
    /// `for` or `while`, before its `do`.
    LoopHead,
    /// The index of the token that opens its body, and whether it has a `continue`.
    Loop(usize, bool),
    Function,
    Brackets,
    Other,
}

pub(super) fn translate(source: &[u8]) -> Vec<u8> {
    let tokens = tokenise(source);
    let mut pieces: Vec<Vec<u8>> = tokens.iter().map(|&(kind, text)| respell(kind, text)).collect();
    let code: Vec<usize> = (0..tokens.len())
        .filter(|&index| matches!(tokens[index].0, Kind::Word | Kind::Literal | Kind::Symbol))
        .collect();
    let mut blocks = Vec::new();
    for (position, &index) in code.iter().enumerate() {
        let neighbour =
            |position: Option<usize>| position.and_then(|position| code.get(position)).map(|&index| tokens[index]);
        match tokens[index].1 {
            b"for" | b"while" => blocks.push(Block::LoopHead),
            b"do" if blocks.pop_if(|block| *block == Block::LoopHead).is_some() => {
                blocks.push(Block::Loop(index, false))
            }
            b"repeat" => blocks.push(Block::Loop(index, false)),
            b"function" => blocks.push(Block::Function),
            b"do" | b"if" => blocks.push(Block::Other),
            b"(" | b"[" | b"{" => blocks.push(Block::Brackets),
            closer @ (b"end" | b"until" | b")" | b"]" | b"}") => match blocks.pop() {
                // The body gets a block of its own, so that it may end in `return` and declare locals.
                Some(Block::Loop(start, true)) if closer == b"end" => {
                    pieces[start] = b"do do".to_vec();
                    pieces[index] = format!("end ::continue_{start}:: end").into_bytes();
                }
                Some(Block::Loop(start, true)) => pieces[index] = format!("::continue_{start}:: until").into_bytes(),
                _ => {}
            },
            b"continue" if is_statement(neighbour(position.checked_sub(1)), neighbour(Some(position + 1))) => {
                if let Some(Block::Loop(start, continues)) = blocks.iter_mut().rfind(|block| **block != Block::Other) {
                    pieces[index] = format!("goto continue_{start}").into_bytes();
                    *continues = true;
                }
            }
            _ => {}
        }
    }
    pieces.concat()
}

/// In plain Lua `continue` is a name like any other, so it is the statement only where no name could stand.
fn is_statement(before: Option<(Kind, &[u8])>, after: Option<(Kind, &[u8])>) -> bool {
    const BEFORE_A_NAME: [&str; 14] = [
        "and", "elseif", "for", "function", "goto", "if", "in", "local", "not", "or", "return", "until", "while", "::",
    ];
    let can_start = match before {
        Some((Kind::Word, word)) => !BEFORE_A_NAME.iter().any(|keyword| keyword.as_bytes() == word),
        Some((Kind::Symbol, b"::")) => !matches!(after, Some((_, b"::"))),
        Some((Kind::Symbol, symbol)) => matches!(symbol, b")" | b"]" | b"}" | b";" | b"..."),
        _ => true,
    };
    can_start && matches!(after, Some((Kind::Word, _) | (Kind::Symbol, b";" | b"::")))
}

fn respell(kind: Kind, text: &[u8]) -> Vec<u8> {
    match (kind, text) {
        (Kind::Symbol, b"!=") => b"~=".to_vec(),
        (Kind::Symbol, b"!") => b" not ".to_vec(),
        (Kind::Symbol, b"&&") => b" and ".to_vec(),
        (Kind::Symbol, b"||") => b" or ".to_vec(),
        (Kind::LineComment | Kind::BlockComment, _) => {
            [b' '].into_iter().chain(text.iter().copied().filter(|byte| b"\r\n".contains(byte))).collect()
        }
        _ => text.to_vec(),
    }
}

fn tokenise(mut source: &[u8]) -> Vec<(Kind, &[u8])> {
    let mut tokens = Vec::new();
    if source.starts_with(b"#") {
        tokens.extend(source.split_off(..line_length(source)).map(|line| (Kind::Space, line)));
    }
    while !source.is_empty() {
        let (kind, length) = next_token(source);
        tokens.extend(source.split_off(..length.min(source.len())).map(|text| (kind, text)));
    }
    tokens
}

fn line_length(source: &[u8]) -> usize {
    source.find_byteset(b"\r\n").unwrap_or(source.len())
}

fn next_token(source: &[u8]) -> (Kind, usize) {
    let run = |within: &dyn Fn(usize) -> bool| (1..source.len()).find(|&index| !within(index)).unwrap_or(source.len());
    let in_word =
        |index: usize| source[index].is_ascii_alphanumeric() || source[index] == b'_' || source[index] >= 0x80;
    match source {
        [b'-', b'-', rest @ ..] => (Kind::Space, 2 + long_bracket(rest).unwrap_or_else(|| line_length(rest))),
        [b'/', b'/', ..] => (Kind::LineComment, line_length(source)),
        [b'/', b'*', rest @ ..] => {
            rest.find(b"*/").map_or((Kind::Symbol, source.len()), |end| (Kind::BlockComment, end + 4))
        }
        [quote @ (b'"' | b'\''), ..] => {
            let mut index = 1;
            while source.get(index).is_some_and(|byte| byte != quote) {
                index += if source[index] == b'\\' { 2 } else { 1 };
            }
            (Kind::Literal, index + 1)
        }
        [b'[', ..] => long_bracket(source).map_or((Kind::Symbol, 1), |length| (Kind::Literal, length)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            (Kind::Literal, run(&|index| in_word(index) || source[index] == b'.'))
        }
        [b'.', b'.', b'.', ..] => (Kind::Symbol, 3),
        [b'.', b'.', ..] | [b':', b':', ..] | [b'!', b'=', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => {
            (Kind::Symbol, 2)
        }
        [b' ' | b'\t'..=b'\r', ..] => (Kind::Space, run(&|index| matches!(source[index], b' ' | b'\t'..=b'\r'))),
        _ if in_word(0) => (Kind::Word, run(&in_word)),
        _ => (Kind::Symbol, 1),
    }
}

/// The length of the `[==[ ... ]==]` that starts `source`, if one does.
fn long_bracket(source: &[u8]) -> Option<usize> {
    let level = source.strip_prefix(b"[")?.iter().take_while(|&&byte| byte == b'=').count();
    let body = source[1 + level..].strip_prefix(b"[")?;
    let closer = [b"]", &source[1..=level], b"]"].concat();
    Some(body.find(&closer).map_or(source.len(), |end| end + 2 * closer.len()))
}
