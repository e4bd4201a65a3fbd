//! The parts of librdkafka that its Rust binding lacks. All of the crate's `unsafe` is here.
//!
//! Each handle is freed exactly once, by its owner's `Drop`, and before the client that made it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{NonNull, null_mut};
use std::slice;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::client::{Client, ClientContext};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;

const BATCH: usize = 1024;

/// A record, or a notice about its partition.
#[repr(transparent)]
pub struct Message(*mut c::rd_kafka_message_t);

impl Message {
    fn fields(&self) -> &c::rd_kafka_message_t {
        // SAFETY: the pointer came from librdkafka, and is valid until `self` is dropped.
        unsafe { &*self.0 }
    }

    /// # Safety
    /// Unless `start` is null, `length` bytes from it must belong to this message.
    unsafe fn bytes(&self, start: *const c_void, length: usize) -> Option<&[u8]> {
        // SAFETY: the bytes live as long as the message does.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), length) })
    }

    pub fn notice(&self) -> Option<RDKafkaErrorCode> {
        let code = self.fields().err;
        (code != c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR).then(|| code.into())
    }

    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// For a notice, its text.
    pub fn payload(&self) -> Option<&[u8]> {
        // SAFETY: the pointer and the length are the message's own.
        unsafe { self.bytes(self.fields().payload, self.fields().len) }
    }

    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the pointer and the length are the message's own.
        unsafe { self.bytes(self.fields().key, self.fields().key_len) }
    }

    /// Negative if the record has none.
    pub fn timestamp_ms(&self) -> i64 {
        // SAFETY: the message is valid, and the second result may be left out.
        unsafe { c::rd_kafka_message_timestamp(self.0, null_mut()) }
    }

    /// The last header of that name. Unlike the binding, this copes with names that are not UTF-8.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let (mut headers, mut last) = (null_mut(), None);
        let (mut found, mut value, mut length) = (std::ptr::null(), std::ptr::null(), 0);
        // SAFETY: the headers, their names and their values belong to the message, and each is
        // used only after the call that gives it has succeeded.
        unsafe {
            let ok = |code| code == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR;
            ok(c::rd_kafka_message_headers(self.0, &mut headers)).then_some(())?;
            for index in 0..c::rd_kafka_header_cnt(headers) {
                if ok(c::rd_kafka_header_get_all(headers, index, &mut found, &mut value, &mut length))
                    && CStr::from_ptr(found).to_bytes() == name.as_bytes()
                {
                    last = self.bytes(value, length);
                }
            }
        }
        last
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: this is the message's only owner.
        unsafe { c::rd_kafka_message_destroy(self.0) }
    }
}

struct Queue(*mut c::rd_kafka_queue_t);

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only owner.
        unsafe { c::rd_kafka_queue_destroy(self.0) }
    }
}

/// The binding forwards a client's events to its messages, where the batch call would swallow them.
struct Queues {
    messages: Queue,
    events: Queue,
}

impl Queues {
    fn split<C: ClientContext>(client: &Client<C>) -> Self {
        // SAFETY: the client is valid, and forwarding to nothing ends the forwarding.
        unsafe {
            let messages = c::rd_kafka_queue_get_consumer(client.native_ptr());
            assert!(!messages.is_null(), "a consumer with a group.id has a queue");
            let events = c::rd_kafka_queue_get_main(client.native_ptr());
            c::rd_kafka_queue_forward(events, null_mut());
            Self { messages: Queue(messages), events: Queue(events) }
        }
    }
}

impl Drop for Queues {
    /// A closing client discards unread messages only by way of its events, and waits until they are gone.
    fn drop(&mut self) {
        // SAFETY: both queues are valid.
        unsafe { c::rd_kafka_queue_forward(self.events.0, self.messages.0) }
    }
}

/// A consumer that hands over many messages per call, at half the cost of polling for each.
/// It must not subscribe: the batch call swallows rebalances.
pub struct BatchConsumer<C: ConsumerContext> {
    // Fields are dropped in this order.
    batch: Vec<Message>,
    queues: Queues,
    consumer: BaseConsumer<C>,
}

impl<C: ConsumerContext> BatchConsumer<C> {
    pub fn new(consumer: BaseConsumer<C>) -> Self {
        Self { batch: Vec::with_capacity(BATCH), queues: Queues::split(consumer.client()), consumer }
    }

    pub fn into_consumer(self) -> BaseConsumer<C> {
        self.consumer
    }

    pub fn consumer(&self) -> &BaseConsumer<C> {
        &self.consumer
    }

    pub fn batch(&self) -> &[Message] {
        &self.batch
    }

    /// Replaces the batch with at most `limit` of the messages that are ready, without waiting.
    pub fn next_batch(&mut self, limit: usize) {
        let limit = limit.clamp(1, BATCH);
        self.batch.clear();
        // SAFETY: the vector has room for `BATCH` pointers, `Message` is one, and the call says
        // how many it has written.
        unsafe {
            let count =
                c::rd_kafka_consume_batch_queue(self.queues.messages.0, 0, self.batch.as_mut_ptr().cast(), limit);
            self.batch.set_len(count.max(0) as usize);
        }
    }

    /// How many messages wait behind the batch.
    pub fn queued(&self) -> usize {
        // SAFETY: the queue is valid.
        unsafe { c::rd_kafka_queue_length(self.queues.messages.0) }
    }

    /// Takes the errors that concern no one partition, without waiting.
    pub fn errors(&self) -> impl Iterator<Item = RDKafkaErrorCode> {
        // SAFETY: the queue is valid, and any event has an error code, which is read while it lives.
        std::iter::from_fn(|| unsafe {
            let event = NonNull::new(c::rd_kafka_queue_poll(self.queues.events.0, 0))?.as_ptr();
            let code = c::rd_kafka_event_error(event).into();
            c::rd_kafka_event_destroy(event);
            Some(code)
        })
    }

    /// As of the latest fetch, without asking the broker.
    pub fn known_end(&self, topic: &CStr, partition: i32) -> Option<i64> {
        let (mut start, mut end) = (-1, -1);
        // SAFETY: every pointer is valid for the call.
        unsafe {
            c::rd_kafka_get_watermark_offsets(
                self.consumer.client().native_ptr(),
                topic.as_ptr(),
                partition,
                &mut start,
                &mut end,
            )
        };
        (end >= 0).then_some(end)
    }
}

pub fn topic_id<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    broker: i32,
    topic: &str,
    timeout: Duration,
) -> Result<u128, RDKafkaErrorCode> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let (client, timeout_ms) = (consumer.client().native_ptr(), timeout.as_millis() as i32);
    // SAFETY: the request copies its arguments, and the result is read only while its event lives.
    unsafe {
        let queue = Queue(c::rd_kafka_queue_new(client));
        let names = c::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let options = c::rd_kafka_AdminOptions_new(client, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let mut complaint = [0 as c_char; 128];
        c::rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, complaint.as_mut_ptr(), complaint.len());
        c::rd_kafka_AdminOptions_set_broker(options, broker, complaint.as_mut_ptr(), complaint.len());
        c::rd_kafka_DescribeTopics(client, names, options, queue.0);
        c::rd_kafka_AdminOptions_destroy(options);
        c::rd_kafka_TopicCollection_destroy(names);

        let event = c::rd_kafka_queue_poll(queue.0, timeout_ms + 1000);
        if event.is_null() {
            return Err(RDKafkaErrorCode::OperationTimedOut);
        }
        let described = match c::rd_kafka_event_error(event).into() {
            RDKafkaErrorCode::NoError => read_topic_id(c::rd_kafka_event_DescribeTopics_result(event)),
            code => Err(code),
        };
        c::rd_kafka_event_destroy(event);
        described
    }
}

/// # Safety
/// `result` must belong to a live, successful event.
unsafe fn read_topic_id(result: *const c::rd_kafka_DescribeTopics_result_t) -> Result<u128, RDKafkaErrorCode> {
    let mut topics = 0;
    // SAFETY: all that is read belongs to the event, and the list is checked to hold a topic.
    unsafe {
        let list = c::rd_kafka_DescribeTopics_result_topics(result, &mut topics);
        let topic = if topics == 1 { *list } else { return Err(RDKafkaErrorCode::UnknownTopicOrPartition) };
        let error = c::rd_kafka_TopicDescription_error(topic);
        if !error.is_null() {
            return Err(c::rd_kafka_error_code(error).into());
        }
        let id = c::rd_kafka_TopicDescription_topic_id(topic);
        let halves = [c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id)];
        Ok(u128::from(halves[0] as u64) << 64 | u128::from(halves[1] as u64))
    }
}

/// Hands a client the token for its next OAUTHBEARER logins. False if it is refused.
pub fn set_token<C: ClientContext>(
    client: &Client<C>,
    token: &str,
    expires_at_ms: i64,
    principal: &str,
    extensions: &[String],
) -> bool {
    let texts = [token, principal].into_iter().chain(extensions.iter().map(String::as_str));
    let Ok(texts) = texts.map(CString::new).collect::<Result<Vec<_>, _>>() else { return false };
    let mut pointers: Vec<_> = texts.iter().map(|text| text.as_ptr()).collect();
    let mut complaint = [0 as c_char; 128];
    // SAFETY: the call copies its arguments, which outlive it.
    let code = unsafe {
        c::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            pointers[0],
            expires_at_ms,
            pointers[1],
            pointers[2..].as_mut_ptr(),
            extensions.len(),
            complaint.as_mut_ptr(),
            complaint.len(),
        )
    };
    code == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
}
