// Drives KafkaJS with the commands that ../driver.py describes.
"use strict";

const readline = require("node:readline");
const { CompressionCodecs, CompressionTypes, ConfigResourceTypes, Kafka, Partitioners, logLevel } = require("kafkajs");

CompressionCodecs[CompressionTypes.Snappy] = require("kafkajs-snappy");
const CODECS = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP, snappy: CompressionTypes.Snappy };

const kafka = new Kafka({
  brokers: [process.argv[2]],
  logLevel: logLevel.WARN,
  // Standard output carries the answers.
  logCreator: () => (entry) => console.error(entry.log),
});
const admin = kafka.admin();
const changes = [];
let member;

async function subscribe(topic, groupId) {
  const consumer = kafka.consumer({ groupId, heartbeatInterval: 200, maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  return consumer;
}

const text = (bytes) => (bytes === null ? null : bytes.toString());

const commands = {
  async produce({ topic, codec, records }) {
    const producer = kafka.producer({ idempotent: true, createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    const messages = records.map((record) => ({ ...record, headers: Object.fromEntries(record.headers) }));
    const [{ baseOffset }] = await producer.send({ topic, messages, compression: CODECS[codec] });
    await producer.disconnect();
    return records.map((_, index) => Number(baseOffset) + index);
  },

  async consume({ topic, group, count }) {
    const consumer = await subscribe(topic, group);
    const records = [];
    await new Promise((resolve, reject) => {
      const eachMessage = async ({ partition, message }) => {
        records.push({
          partition,
          offset: Number(message.offset),
          timestamp: Number(message.timestamp),
          key: text(message.key),
          value: text(message.value),
          headers: Object.entries(message.headers).map(([name, value]) => [name, text(value)]),
        });
        if (records.length === count) resolve();
      };
      consumer.run({ autoCommit: false, eachMessage }).catch(reject);
    });
    const next = new Map(records.map(({ partition, offset }) => [partition, `${offset + 1}`]));
    await consumer.commitOffsets([...next].map(([partition, offset]) => ({ topic, partition, offset })));
    await consumer.disconnect();
    return records;
  },

  async transact({ topic, group, count, value, ends }) {
    const producer = kafka.producer({ transactionalId: topic, createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    const transaction = await producer.transaction();
    await transaction.send({ topic: `${topic}.out`, messages: [{ value }] });
    const topics = [{ topic, partitions: [{ partition: 0, offset: `${count}` }] }];
    await transaction.sendOffsets({ consumerGroupId: group, topics });
    await transaction[ends]();
    await producer.disconnect();
  },

  async join({ topic, group }) {
    member = await subscribe(topic, group);
    member.on(member.events.REBALANCING, () => changes.push([]));
    member.on(member.events.GROUP_JOIN, ({ payload }) => changes.push(payload.memberAssignment[topic] ?? []));
    await member.run({ eachMessage: async () => {} });
  },

  history: () => changes,
  leave: () => member.disconnect(),

  create_topic: ({ topic, count, key, value }) =>
    admin.createTopics({
      waitForLeaders: false,
      topics: [{ topic, numPartitions: count, configEntries: [{ name: key, value }] }],
    }),

  grow_topic: ({ topic, count }) => admin.createPartitions({ topicPartitions: [{ topic, count }] }),

  set_setting: ({ topic, key, value }) =>
    admin.alterConfigs({
      resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configEntries: [{ name: key, value }] }],
    }),

  async describe_topic({ topic, key }) {
    const { topics } = await admin.fetchTopicMetadata();
    const { resources } = await admin.describeConfigs({
      resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configNames: [key] }],
    });
    return [topics.find(({ name }) => name === topic).partitions.length, resources[0].configEntries[0].configValue];
  },

  delete_topic: ({ topic }) => admin.deleteTopics({ topics: [topic] }),
  list_topics: () => admin.listTopics(),
  list_groups: async () => (await admin.listGroups()).groups.map(({ groupId }) => groupId),

  async committed({ topic, group }) {
    const [{ partitions }] = await admin.fetchOffsets({ groupId: group, topics: [topic] });
    return partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0);
  },

  delete_group: ({ group }) => admin.deleteGroups([group]),
};

async function serve() {
  await admin.connect();
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: await commands[request.command](request) }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.stack }));
    }
  }
  process.exit();
}

serve();
