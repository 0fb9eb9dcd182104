//! A Luanti map as another tool would read and write it. It shares no code with mapledger.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use rusqlite::Connection;

use crate::common::Project;

pub type Pos = [i32; 3];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub param2: u8,
    /// Each is a key, a value, and whether it is private.
    pub fields: Vec<(String, String, bool)>,
    /// The item strings of the list `main`.
    pub slots: Vec<String>,
    /// The timeout, in milliseconds.
    pub timer: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub format: u8,
    pub is_generated: bool,
    pub timestamp: u32,
    /// Of every node.
    pub light: u8,
    pub nodes: Vec<Node>,
    pub entities: Vec<String>,
}

pub fn node(name: &str) -> Node {
    Node { name: name.into(), ..Node::default() }
}

pub fn chest(slots: &[&str]) -> Node {
    Node { slots: slots.iter().map(|&slot| slot.into()).collect(), ..node("default:chest") }
}

impl Node {
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.fields.push((key.into(), value.into(), false));
        self
    }
}

fn short(out: &mut Vec<u8>, number: usize) {
    out.extend((number as u16).to_be_bytes());
}

fn text(out: &mut Vec<u8>, text: &str) {
    short(out, text.len());
    out.extend(text.bytes());
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        self.0.split_off(..length).unwrap()
    }

    fn number(&mut self, length: usize) -> usize {
        self.take(length).iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    fn text(&mut self, width: usize) -> String {
        let length = self.number(width);
        String::from_utf8(self.take(length).to_vec()).unwrap()
    }

    fn line(&mut self) -> String {
        let length = self.0.iter().position(|&byte| byte == b'\n').unwrap();
        String::from_utf8(self.take(length + 1)[..length].to_vec()).unwrap()
    }

    fn zlib(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        flate2::bufread::ZlibDecoder::new(&mut self.0).read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn names(&mut self) -> BTreeMap<usize, String> {
        assert_eq!(self.number(1), 0);
        (0..self.number(2)).map(|_| (self.number(2), self.text(2))).collect()
    }

    fn entities(&mut self) -> Vec<String> {
        assert_eq!(self.number(1), 0);
        (0..self.number(2)).map(|_| (self.take(13), self.text(2)).1).collect()
    }

    fn metadata(&mut self, format: u8, nodes: &mut [Node]) {
        let version = self.number(1);
        assert!(version == 0 || version == if format > 27 { 2 } else { 1 });
        for _ in 0..if version == 0 { 0 } else { self.number(2) } {
            let node = &mut nodes[self.number(2)];
            node.fields = (0..self.number(4))
                .map(|_| (self.text(2), self.text(4), version == 2 && self.number(1) == 1))
                .collect();
            for line in std::iter::repeat_with(|| self.line()).take_while(|line| line != "EndInventory") {
                node.slots.extend(line.strip_prefix("Item ").or(line.strip_prefix("Empty")).map(str::to_owned));
            }
        }
    }
}

impl Block {
    pub fn of(name: &str, format: u8) -> Self {
        Self { format, is_generated: true, timestamp: 100, light: 15, nodes: vec![node(name); 4096], entities: vec![] }
    }

    /// Its names are numbered with gaps, and by the timestamp, as no engine would but any may.
    pub fn encode(&self) -> Vec<u8> {
        let mut names: Vec<&str> = self.nodes.iter().map(|node| node.name.as_str()).collect();
        names.dedup();
        names.sort();
        names.dedup();
        let id = |name: &str| names.binary_search(&name).unwrap() * 3 + self.timestamp as usize % 7;
        let [mut mapping, mut nodes, mut metadata, mut entities, mut timers] =
            [vec![0], vec![], vec![], vec![0], vec![10]];
        short(&mut mapping, names.len());
        for name in &names {
            short(&mut mapping, id(name));
            text(&mut mapping, name);
        }
        for node in &self.nodes {
            short(&mut nodes, id(&node.name));
        }
        nodes.extend([self.light; 4096].into_iter().chain(self.nodes.iter().map(|node| node.param2)));
        self.encode_metadata(&mut metadata);
        short(&mut entities, self.entities.len());
        for entity in &self.entities {
            entities.extend([7; 13]);
            text(&mut entities, entity);
        }
        short(&mut timers, self.nodes.iter().filter(|node| node.timer.is_some()).count());
        for (index, timeout) in self.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.timer?))) {
            short(&mut timers, index);
            timers.extend([timeout, self.timestamp].map(u32::to_be_bytes).concat());
        }

        let mut head = vec![if self.is_generated { 0 } else { 8 }];
        head.extend(if self.format >= 27 { &[0xff_u8, 0xff][..] } else { &[] });
        let time = self.timestamp.to_be_bytes().to_vec();
        let body = match self.format {
            29 => zstd::encode_all(&*[head, time, mapping, vec![2, 2], nodes, metadata, entities, timers].concat(), 1)
                .unwrap(),
            _ => [head, vec![2, 2], zlib(&nodes), zlib(&metadata), entities, time, mapping, timers].concat(),
        };
        [vec![self.format], body].concat()
    }

    fn encode_metadata(&self, out: &mut Vec<u8>) {
        let holders = || self.nodes.iter().enumerate().filter(|(_, node)| node.fields.len() + node.slots.len() > 0);
        if holders().count() == 0 {
            return out.push(0);
        }
        out.push(if self.format > 27 { 2 } else { 1 });
        short(out, holders().count());
        for (index, node) in holders() {
            short(out, index);
            out.extend((node.fields.len() as u32).to_be_bytes());
            for (key, value, is_private) in &node.fields {
                text(out, key);
                out.extend((value.len() as u32).to_be_bytes().into_iter().chain(value.bytes()));
                out.extend((self.format > 27).then_some(u8::from(*is_private)));
            }
            if !node.slots.is_empty() {
                let line = |slot: &String| if slot.is_empty() { "Empty\n".into() } else { format!("Item {slot}\n") };
                let lines: String = node.slots.iter().map(line).collect();
                write!(out, "List main {}\nWidth 0\n{lines}EndInventoryList\n", node.slots.len()).unwrap();
            }
            out.extend(b"EndInventory\n");
        }
    }

    pub fn decode(blob: &[u8]) -> Self {
        let format = blob[0];
        let body = if format == 29 { zstd::decode_all(&blob[1..]).unwrap() } else { blob[1..].to_vec() };
        let mut input = Bytes(&body);
        let mut block = Self { is_generated: input.number(1) & 8 == 0, ..Self::of("", format) };
        input.take(if format >= 27 { 2 } else { 0 });
        let (names, nodes);
        if format == 29 {
            block.timestamp = input.number(4) as u32;
            names = input.names();
            assert_eq!(input.take(2), [2, 2]);
            nodes = input.take(4 * 4096).to_vec();
            input.metadata(format, &mut block.nodes);
            block.entities = input.entities();
        } else {
            assert_eq!(input.take(2), [2, 2]);
            nodes = input.zlib();
            Bytes(&input.zlib()).metadata(format, &mut block.nodes);
            block.entities = input.entities();
            block.timestamp = input.number(4) as u32;
            names = input.names();
        }
        for (index, node) in block.nodes.iter_mut().enumerate() {
            node.name = names[&Bytes(&nodes[2 * index..]).number(2)].clone();
            node.param2 = nodes[3 * 4096 + index];
        }
        block.light = nodes[2 * 4096];
        assert_eq!(input.number(1), 10);
        for _ in 0..input.number(2) {
            let index = input.number(2);
            block.nodes[index].timer = Some(input.number(4) as u32);
            input.take(4);
        }
        assert!(input.0.is_empty());
        block
    }
}

/// A world's `map.sqlite`, in either layout.
pub struct Map(pub Connection);

pub const ONE_COLUMN: &str = "CREATE TABLE blocks (pos INT PRIMARY KEY, data BLOB)";
pub const THREE_COLUMNS: &str = "CREATE TABLE blocks (x INT, y INT, z INT, data BLOB NOT NULL, PRIMARY KEY (x, z, y))";

fn locate(pos: Pos) -> (Pos, usize) {
    let [x, y, z] = pos.map(|at| at.rem_euclid(16) as usize);
    (pos.map(|at| at.div_euclid(16)), z * 256 + y * 16 + x)
}

impl Map {
    pub fn of(project: &Project, world: &str) -> Self {
        let connection = project.database(&format!("{world}/map.sqlite"));
        connection.execute_batch("PRAGMA synchronous=OFF").unwrap();
        Self(connection)
    }

    /// The key's columns, and their values for a block.
    fn key(&self, [x, y, z]: Pos) -> (&str, String) {
        match self.0.column_exists(None, "blocks", "z").unwrap() {
            true => ("x, y, z", format!("{x}, {y}, {z}")),
            false => ("pos", (i64::from(z) * 0x100_0000 + i64::from(y) * 0x1000 + i64::from(x)).to_string()),
        }
    }

    pub fn put_blob(&self, block: Pos, blob: &[u8]) {
        let (columns, values) = self.key(block);
        self.0.execute(&format!("REPLACE INTO blocks ({columns}, data) VALUES ({values}, ?)"), [blob]).unwrap();
    }

    pub fn delete(&self, block: Pos) {
        let (columns, values) = self.key(block);
        assert_eq!(self.0.execute(&format!("DELETE FROM blocks WHERE ({columns}) = ({values})"), []).unwrap(), 1);
    }

    pub fn block(&self, block: Pos) -> Block {
        let (columns, values) = self.key(block);
        let select = format!("SELECT data FROM blocks WHERE ({columns}) = ({values})");
        Block::decode(&self.0.query_row(&select, [], |row| row.get::<_, Vec<u8>>(0)).unwrap())
    }

    /// In place, as a tool would, so that the row keeps its number.
    pub fn edit(&self, block: Pos, change: impl FnOnce(&mut Block)) {
        let mut content = self.block(block);
        change(&mut content);
        let (columns, values) = self.key(block);
        self.0
            .execute(&format!("UPDATE blocks SET data = ? WHERE ({columns}) = ({values})"), [content.encode()])
            .unwrap();
    }

    pub fn get(&self, pos: Pos) -> Node {
        let (block, index) = locate(pos);
        self.block(block).nodes.swap_remove(index)
    }

    pub fn set(&self, pos: Pos, node: Node) {
        self.fill(pos, pos, &node);
    }

    pub fn fill(&self, min: Pos, max: Pos, node: &Node) {
        let mut by_block: BTreeMap<Pos, Vec<usize>> = BTreeMap::new();
        for x in min[0]..=max[0] {
            for y in min[1]..=max[1] {
                for (block, index) in (min[2]..=max[2]).map(|z| locate([x, y, z])) {
                    by_block.entry(block).or_default().push(index);
                }
            }
        }
        for (block, indexes) in by_block {
            self.edit(block, |block| indexes.into_iter().for_each(|index| block.nodes[index] = node.clone()));
        }
    }

    /// A checksum of each block's nodes, in the order of their keys. Fields are in no order, so they are sorted.
    pub fn contents(&self) -> Vec<u64> {
        let select = format!("SELECT data FROM blocks ORDER BY {}", self.key([0; 3]).0);
        let mut select = self.0.prepare(&select).unwrap();
        let blobs = select.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        let checksum = |mut block: Block| {
            block.nodes.iter_mut().for_each(|node| node.fields.sort());
            xxhash_rust::xxh3::xxh3_64(format!("{} {:?}", block.is_generated, block.nodes).as_bytes())
        };
        blobs.map(|blob| checksum(Block::decode(&blob.unwrap()))).collect()
    }
}

/// Adds a stopped world to a project: stone below y = 0 and air above, from -16 to 15, with a hut and its chest.
pub fn add_village(project: &Project, world: &str, table: &str, formats: &[u8]) -> Map {
    project.append(
        "mapledger.toml",
        &format!("[worlds.{world}]\npath = '{world}'\nmap = 'town'\ngame = 'luanti'\nadapters = ['luanti_map']\n"),
    );
    project.write(&format!("{world}/world.mt"), "gameid = minetest\r\nbackend = sqlite3\r\n");
    let map = Map::of(project, world);
    map.0.execute_batch(table).unwrap();
    for (number, format) in (0..8).zip(formats.iter().cycle()) {
        let block @ [_, y, _] = [number & 1, number >> 1 & 1, number >> 2].map(|bit| -bit);
        map.put_blob(block, &Block::of(if y < 0 { "default:stone" } else { "air" }, *format).encode());
    }
    map.fill([-2, 0, -2], [2, 3, 2], &node("default:wood"));
    map.fill([-1, 0, -1], [1, 2, 1], &node("air"));
    map.set(
        [1, 0, 1],
        chest(&["default:diamond 64", "", "default:diamond 32", "default:pick_steel 1 500"]).with("owner", "ann"),
    );
    map
}

/// A village that has been captured as Version 1.
pub fn village() -> (Project, Map) {
    let project = Project::new("");
    let map = add_village(&project, "main", ONE_COLUMN, &[29]);
    project.ok("capture");
    (project, map)
}

/// 73 planks and the chest go, and lava is left.
pub fn burn_hut(map: &Map) {
    map.fill([-2, 0, -2], [2, 3, 2], &node("air"));
    map.set([0, 0, 0], node("default:lava_source"));
}
