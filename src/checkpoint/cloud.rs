//! Checkpoints in S3, Google Cloud Storage or Azure Blob Storage.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;
use url::Url;

use super::Store;
use super::store::io_error;

/// Each request moves at most this much, which bounds both its time and its memory.
const PART_BYTES: u64 = 16 << 20;
/// Smaller, since a restore reads many objects side by side.
const DOWNLOAD_PART_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct CloudStore {
    store: Arc<dyn ObjectStore>,
    folder: Path,
    location: String,
    runtime: Arc<Runtime>,
}

impl CloudStore {
    /// Credentials and endpoints come from each provider's usual environment variables.
    pub fn new(address: &str, parts: &[String]) -> Result<Self> {
        let url = Url::parse(address).context("write it like \"s3://bucket/prefix\"")?;
        ensure!(
            url.password().is_none() && url.query().is_none(),
            "credentials belong in the environment, not in the URL"
        );
        // The caller retries, and says so meanwhile.
        let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
        let store: Arc<dyn ObjectStore> = match url.scheme() {
            "s3" => Arc::new(AmazonS3Builder::from_env().with_url(address).with_retry(retry).build()?),
            "gs" => Arc::new(GoogleCloudStorageBuilder::from_env().with_url(address).with_retry(retry).build()?),
            "az" => Arc::new(MicrosoftAzureBuilder::from_env().with_url(address).with_retry(retry).build()?),
            other => bail!("{other}:// is not supported; use a folder, or an s3://, gs:// or az:// URL"),
        };
        let folder = Path::parse(format!("{}/{}", Path::from_url_path(url.path())?, parts.join("/")))?;
        let location = format!("{}/{}", address.trim_end_matches('/'), parts.join("/"));
        Ok(Self {
            store,
            folder,
            location,
            runtime: Arc::new(tokio::runtime::Builder::new_current_thread().enable_all().build()?),
        })
    }

    fn path(&self, name: &str) -> Path {
        self.folder.clone().join(name)
    }

    async fn upload(&self, path: &Path, mut spool: File) -> Result<()> {
        let size = spool.metadata()?.len();
        spool.rewind()?;
        let mut next_part = || {
            let mut part = Vec::with_capacity(size.min(PART_BYTES) as usize);
            Read::by_ref(&mut spool).take(PART_BYTES).read_to_end(&mut part).map(|_| part.into())
        };
        if size <= PART_BYTES {
            self.store.put(path, next_part()?).await?;
            return Ok(());
        }
        let mut upload = self.store.put_multipart(path).await?;
        let sent = async {
            for _ in 0..size.div_ceil(PART_BYTES) {
                upload.put_part(next_part()?).await?;
            }
            upload.complete().await?;
            Ok(())
        };
        let sent: Result<()> = sent.await;
        if sent.is_err() {
            upload.abort().await.ok();
        }
        sent
    }
}

impl Store for CloudStore {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn list(&self) -> Result<Vec<String>> {
        let listing = self.runtime.block_on(self.store.list_with_delimiter(Some(&self.folder)))?;
        Ok(listing.objects.iter().filter_map(|object| Some(object.location.filename()?.into())).collect())
    }

    fn open(&self, name: &str) -> Result<Box<dyn Read>> {
        let size = self.runtime.block_on(self.store.head(&self.path(name))).map_err(with_cause)?.size;
        Ok(Box::new(Download { bucket: self.clone(), name: name.into(), unfetched: 0..size, part: Cursor::default() }))
    }

    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let (path, start) = (self.path(name), range.start);
        match self.runtime.block_on(self.store.get_range(&path, range)) {
            Ok(bytes) => Ok(bytes.into()),
            // A range past the end of an object that was cut short is no passing failure.
            Err(_) if self.runtime.block_on(self.store.head(&path)).is_ok_and(|object| object.size <= start) => {
                Err(io::Error::from(ErrorKind::UnexpectedEof).into())
            }
            Err(error) => Err(with_cause(error).into()),
        }
    }

    fn spool(&self, _: &str) -> Result<File> {
        tempfile::tempfile().context("cannot create a temporary file; set TMPDIR to a writable folder")
    }

    fn commit(&self, name: &str, spool: File) -> Result<()> {
        self.runtime.block_on(self.upload(&self.path(name), spool))
    }

    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.runtime.block_on(self.store.put(&self.path(name), bytes.into()))?;
        Ok(())
    }

    fn delete(&self, name: &str) -> Result<()> {
        match self.runtime.block_on(self.store.delete(&self.path(name))) {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn with_cause(error: object_store::Error) -> io::Error {
    let is_absent = matches!(error, object_store::Error::NotFound { .. });
    io::Error::new(if is_absent { ErrorKind::NotFound } else { ErrorKind::Other }, error)
}

struct Download {
    bucket: CloudStore,
    name: String,
    unfetched: Range<u64>,
    part: Cursor<Vec<u8>>,
}

impl Read for Download {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.part.position() == self.part.get_ref().len() as u64 && !self.unfetched.is_empty() {
            let range = self.unfetched.start..self.unfetched.end.min(self.unfetched.start + DOWNLOAD_PART_BYTES);
            self.part = Cursor::new(self.bucket.read(&self.name, range.clone()).map_err(io_error)?);
            self.unfetched.start = range.end;
        }
        self.part.read(bytes)
    }
}
