//! The GLua translator against LuaJIT's parser, and the agent's codec against this side's.

use bstr::{BString, ByteSlice};
use mlua::{Function, Lua};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::glua::translate;
use super::{RUNTIME, decode_value, reply, wire};
use crate::model::{Key, Table, Value};

/// Plain Lua in which GLua's spellings appear only as names, strings and comments.
const PLAIN: [&str; 22] = [
    "local continue = 1",
    "continue = continue",
    "continue()",
    "continue 'x'",
    "continue.continue = x.continue",
    "x = { continue; continue, continue = continue }",
    "x = 1 + continue",
    "x = not continue",
    "x = y .. continue",
    "x, continue = continue, 1e-3",
    "if continue then x() end",
    "do goto continue ::continue:: end",
    "for continue in continue do end",
    "x = function() return continue end",
    "repeat until continue",
    "x = '// \\' != /*'",
    "x = \"&& \\\\\" .. '!'",
    "x = [==[ ]] // || ]==]",
    "-- /* ' !\n",
    "--[[ \n // \" ]]",
    "x = a / b * c ~= d",
    "x = t[ [[!]] ]",
];

const SOUP: [&str; 28] = [
    "continue", "for", "while", "do", "end", "repeat", "until", "function", "if", "x", " ", "\n", "\r\n", "(", ")",
    "[", "[=[", "]=]", "'", "\\", "--", "//", "/*", "*/", "!", "!=", "&&", "::",
];

fn value() -> impl Strategy<Value = Value> {
    let number = || prop_oneof![any::<u64>().prop_map(f64::from_bits), any::<i32>().prop_map(f64::from), any::<f64>()];
    let bytes = || {
        prop_oneof![20 => vec(any::<u8>(), 0..9), 1 => (180..9000_usize).prop_map(|length| vec![7; length])]
            .prop_map(BString::from)
    };
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::Bool),
        number().prop_map(Value::Number),
        bytes().prop_map(Value::String),
        [number(), number(), number()].prop_map(Value::Vector),
        [number(), number(), number()].prop_map(Value::Angle),
    ];
    leaf.prop_recursive(4, 20, 4, move |inner| {
        let key =
            prop_oneof![(-9..9).prop_map(|half| Key::Number(f64::from(half) / 2.0)), bytes().prop_map(Key::String)];
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Table::list), vec((key, inner), 0..4).prop_map(Table::from_iter)]
            .prop_map(Value::Table)
    })
}

/// Decodes and encodes again with the agent's pure Lua. Nil if it refuses the bytes.
fn through_the_agent(bytes: &[u8]) -> Option<BString> {
    thread_local!(static ECHO: (Lua, Function) = {
        let lua = Lua::new();
        let module = |name| lua.load(RUNTIME.iter().find(|(path, _)| *path == name).unwrap().1).eval::<mlua::Value>().unwrap();
        let echo = "local unwire, wire, classes = ... return function(bytes)
            local decoded, value = pcall(unwire, bytes, 1, classes, function() end)
            return decoded and wire.encode(value) or nil end";
        let echo = lua.load(echo).call(["agent/unwire", "shared/wire", "shared/geometry"].map(module).into_iter().collect::<mlua::MultiValue>()).unwrap();
        (lua, echo)
    });
    ECHO.with(|(_, echo)| echo.call(bytes.as_bstr()).unwrap())
}

proptest! {
    #![proptest_config(crate::testing::seeded(1000))]

    #[test]
    fn plain_lua_comes_through_unchanged(statements in vec(select(&PLAIN[..]), 1..6), gap in select(&[" ", "\n", "\t--\n"][..])) {
        let source = format!("for _ = 1, 2 do{gap}{}{gap}end", statements.join(gap));
        prop_assert!(Lua::new().load(&source).into_function().is_ok(), "{source}");
        prop_assert_eq!(translate(source.as_bytes()).as_bstr().to_owned(), source);
    }

    #[test]
    fn anything_keeps_its_lines(words in vec(select(&SOUP[..]), 0..30)) {
        let source = words.concat();
        prop_assert_eq!(translate(source.as_bytes()).find_iter("\n").count(), source.matches('\n').count());
    }

    #[test]
    fn every_value_survives_the_agents_codec(value in value()) {
        prop_assert_eq!(decode_value(&through_the_agent(&wire::encode(&value)).unwrap()), Some(value));
    }

    #[test]
    fn mangled_bytes_are_refused_or_are_a_value_to_both_ends(value in value(), edits in vec(any::<(Index, u8)>(), 1..3)) {
        let mut bytes = wire::encode(&value);
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = if byte % 2 == 0 { byte } else { byte % 16 };
        }
        if let (Some(echoed), Some(decoded)) = (through_the_agent(&bytes), decode_value(&bytes)) {
            prop_assert_eq!(decode_value(&echoed), Some(decoded));
        }
        let mut parser = reply::Parser::default();
        prop_assert!(parser.feed(&bytes, &mut |_| Ok(())).and_then(|()| parser.finish()).is_err());
    }
}
