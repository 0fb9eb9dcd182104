//! A map in PostgreSQL. One connection is one transaction, so all that it reads is of one moment.

use std::time::Duration;

use bstr::ByteSlice;
use postgres::config::ChannelBinding;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Config, Row};

use crate::error::{Error, Result, WorldError};
use crate::model::terrain::BlockPos;
use crate::storage::format::luanti::setting;
use crate::storage::terrain::BlockSource;

pub(super) const BACKEND: &[u8] = b"postgresql";
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Where builds of the engine's own client library look if no host is named.
#[cfg(unix)]
const USUAL_HOSTS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
#[cfg(not(unix))]
const USUAL_HOSTS: [&str; 1] = ["localhost"];
/// As the engine makes it.
const TABLE: &str = "CREATE TABLE blocks (posX INT NOT NULL, posY INT NOT NULL, posZ INT NOT NULL, data BYTEA, PRIMARY KEY (posX, posY, posZ))";

pub(crate) struct PostgresMap(Client);

/// The library's own words are only "db error".
fn failed(error: postgres::Error) -> Error {
    let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    WorldError::Postgres(cause).into()
}

/// No message repeats the setting, which may hold a password.
fn connect(world_settings: &[u8]) -> Result<Client> {
    let problem = |text: &str| Error::from(WorldError::Postgres(text.to_owned()));
    let stated = setting(world_settings, "pgsql_connection").filter(|stated| !stated.is_empty());
    let stated = stated.ok_or_else(|| problem("world.mt has no pgsql_connection"))?.to_str_lossy();
    let mut config: Config =
        stated.parse().map_err(|_| problem("pgsql_connection is malformed, or has a setting that only libpq knows"))?;
    if config.get_channel_binding() == ChannelBinding::Require {
        return Err(problem("channel_binding=require asks who the server is, which mapledger does not check"));
    }
    if config.get_hosts().is_empty() {
        // TLS needs a name for each address.
        let addresses: Vec<String> = config.get_hostaddrs().iter().map(ToString::to_string).collect();
        for host in if addresses.is_empty() { USUAL_HOSTS.map(String::from).into() } else { addresses } {
            config.host(&host);
        }
    }
    config
        .application_name("mapledger")
        .connect_timeout(CONNECT_TIME)
        .connect(super::tls::with_any_server())
        .map_err(failed)
}

/// No bytes are a block that cannot be decoded.
fn blob(row: &Row) -> Result<&[u8]> {
    row.try_get::<_, Option<&[u8]>>("data").map(Option::unwrap_or_default).map_err(failed)
}

fn has_table(client: &mut Client) -> Result<bool> {
    Ok(client.query_one("SELECT to_regclass('blocks') IS NOT NULL", &[]).map_err(failed)?.get(0))
}

impl PostgresMap {
    /// `None` if the database has no table of blocks.
    pub(super) fn read(world_settings: &[u8]) -> Result<Option<Self>> {
        let mut client = connect(world_settings)?;
        client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").map_err(failed)?;
        Ok(has_table(&mut client)?.then_some(Self(client)))
    }

    /// Keeps other writers out, and gives the transaction's number.
    pub(super) fn write(world_settings: &[u8]) -> Result<(Self, i64)> {
        let mut client = connect(world_settings)?;
        client
            .batch_execute("BEGIN; SET LOCAL lock_timeout = '3s'; SET LOCAL synchronous_commit = on")
            .map_err(failed)?;
        if !has_table(&mut client)? {
            client.batch_execute(TABLE).map_err(failed)?;
        }
        client.batch_execute("LOCK blocks IN EXCLUSIVE MODE").map_err(failed)?;
        let transaction = client.query_one("SELECT txid_current()", &[]).map_err(failed)?.get(0);
        Ok((Self(client), transaction))
    }

    /// One that is too old to tell of counts as committed, so that it can still be undone.
    pub(super) fn has_committed(world_settings: &[u8], transaction: i64) -> Result<bool> {
        let row = connect(world_settings)?.query_one("SELECT txid_status($1)", &[&transaction]).map_err(failed)?;
        match row.get(0) {
            Some("in progress") => {
                Err(WorldError::Postgres("it has yet to end an interrupted restore".to_owned()).into())
            }
            status => Ok(status != Some("aborted")),
        }
    }

    pub(super) fn put(&mut self, pos: BlockPos, blob: &[u8]) -> Result<()> {
        let [x, y, z] = pos.coordinates();
        let upsert = "INSERT INTO blocks (posX, posY, posZ, data) VALUES ($1::int, $2::int, $3::int, $4)
            ON CONFLICT (posX, posY, posZ) DO UPDATE SET data = excluded.data";
        self.0.execute(upsert, &[&x, &y, &z, &blob]).map(drop).map_err(failed)
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.0.batch_execute("COMMIT").map_err(failed)
    }
}

impl BlockSource for PostgresMap {
    fn scan(&mut self, visit: &mut dyn FnMut(BlockPos, &[u8])) -> Result<()> {
        let query = "SELECT posX::bigint, posY::bigint, posZ::bigint, data FROM blocks";
        let mut rows = self.0.query_raw(query, [0; 0]).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            // The engine would never ask for one that is outside the map.
            if let Some(pos) = BlockPos::new([0, 1, 2].map(|column| row.try_get(column).unwrap_or(i64::MAX))) {
                visit(pos, blob(&row)?);
            }
        }
        Ok(())
    }

    fn fetch(&mut self, blocks: &[BlockPos]) -> Result<Vec<Option<Vec<u8>>>> {
        let axis = |axis: usize| blocks.iter().map(|pos| pos.coordinates()[axis]).collect::<Vec<_>>();
        let query =
            "SELECT place, data FROM unnest($1::int[], $2::int[], $3::int[]) WITH ORDINALITY AS wanted (x, y, z, place)
            JOIN blocks ON (posX, posY, posZ) = (x, y, z)";
        let mut blobs = vec![None; blocks.len()];
        for row in self.0.query(query, &[&axis(0), &axis(1), &axis(2)]).map_err(failed)? {
            blobs[row.get::<_, i64>("place") as usize - 1] = Some(blob(&row)?.to_vec());
        }
        Ok(blobs)
    }
}
