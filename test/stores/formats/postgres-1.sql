
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA frozen;
SET default_table_access_method = heap;
CREATE TABLE frozen.checkpoints (
    txid bigint NOT NULL,
    time_ms numeric NOT NULL,
    rows bigint NOT NULL,
    dead_letters bigint NOT NULL,
    watermark numeric,
    positions text NOT NULL
);
CREATE TABLE frozen.dead_letters (
    id bigint NOT NULL,
    txid bigint NOT NULL,
    reason text NOT NULL,
    origin text NOT NULL,
    cause text NOT NULL,
    operator text NOT NULL,
    "row" text NOT NULL,
    retry text
);
CREATE TABLE frozen.entries (
    name_id integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    subkey text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    long_key text COLLATE pg_catalog."C",
    long_subkey text COLLATE pg_catalog."C",
    value text NOT NULL,
    shown text,
    window_start numeric,
    window_end numeric
)
WITH (fillfactor='70');
CREATE TABLE frozen.head (
    id integer NOT NULL,
    pipeline text,
    lineage text NOT NULL,
    owner text NOT NULL,
    attempt bigint NOT NULL,
    txid bigint NOT NULL,
    rows bigint NOT NULL,
    letter_id_max bigint NOT NULL,
    progress text NOT NULL,
    last text NOT NULL,
    CONSTRAINT head_id_check CHECK ((id = 1))
);
CREATE TABLE frozen.leister_format (
    version integer NOT NULL
);
CREATE TABLE frozen.names (
    id integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    shape text NOT NULL,
    mark text
);
ALTER TABLE frozen.names ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME frozen.names_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE frozen.outbox (
    sink text NOT NULL COLLATE pg_catalog."C",
    txid bigint NOT NULL,
    part bigint NOT NULL,
    lineage text NOT NULL,
    rows text NOT NULL
);
CREATE TABLE frozen.partitions (
    digest text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    partition text NOT NULL COLLATE pg_catalog."C",
    label text NOT NULL,
    "position" text,
    rows bigint NOT NULL,
    active_ms numeric NOT NULL,
    times text NOT NULL,
    txid bigint NOT NULL
);
CREATE TABLE frozen.timers (
    name_id integer NOT NULL,
    clock text NOT NULL COLLATE pg_catalog."C",
    "time" numeric NOT NULL,
    phase smallint NOT NULL,
    place text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    hash integer NOT NULL,
    value text
);
CREATE UNLOGGED TABLE frozen.staged (
    id uuid NOT NULL,
    attempt bigint NOT NULL,
    entries frozen.entries[],
    timers frozen.timers[],
    removed_timers frozen.timers[],
    partitions frozen.partitions[],
    outbox frozen.outbox[],
    letters frozen.dead_letters[],
    removed_letters bigint[],
    positions text[]
);
ALTER TABLE ONLY frozen.staged ALTER COLUMN entries SET STORAGE EXTERNAL;
ALTER TABLE ONLY frozen.staged ALTER COLUMN timers SET STORAGE EXTERNAL;
ALTER TABLE ONLY frozen.staged ALTER COLUMN removed_timers SET STORAGE EXTERNAL;
ALTER TABLE ONLY frozen.staged ALTER COLUMN outbox SET STORAGE EXTERNAL;
CREATE VIEW frozen.state AS
 SELECT names.name,
    entries.key,
    (entries.value)::json AS value,
        CASE
            WHEN (entries.value ~ '^[-0-9]'::text) THEN (entries.value)::numeric
            WHEN (entries.value ~ '^[{]"[$](bigint|number)":"(-?[0-9]+|-?Infinity)"[}]$'::text) THEN (split_part(entries.value, '"'::text, 4))::numeric
            ELSE NULL::numeric
        END AS number,
    entries.window_start,
    entries.window_end
   FROM (( SELECT entries_1.name_id,
            entries_1.key,
            entries_1.subkey,
            entries_1.shown,
            COALESCE(entries_1.shown, entries_1.value) AS value,
            entries_1.window_start,
            entries_1.window_end
           FROM frozen.entries entries_1
          WHERE (entries_1.long_key IS NULL)
        UNION ALL
         SELECT entries_1.name_id,
            entries_1.long_key,
            entries_1.subkey,
            entries_1.shown,
            COALESCE(entries_1.shown, entries_1.value) AS "coalesce",
            entries_1.window_start,
            entries_1.window_end
           FROM frozen.entries entries_1
          WHERE ((entries_1.key >= '#'::text) AND (entries_1.key < '$'::text))) entries
     JOIN frozen.names ON ((names.id = entries.name_id)))
  WHERE ((entries.subkey = ''::text) OR (entries.shown IS NOT NULL));
INSERT INTO frozen.checkpoints VALUES (1, 1798185148299, 10, 3, 6, '[{"source":"sales","label":"/srv/shop/in-cxF0c9/sales.csv","position":"{\"files\":[{\"key\":\"/srv/shop/in-cxF0c9/sales.csv\",\"pattern\":\"/srv/shop/in-cxF0c9/sales.csv\",\"path\":\"/srv/shop/in-cxF0c9/sales.csv\",\"inode\":\"10085244\",\"offset\":54,\"lines\":8,\"head\":976344501,\"tail\":\"3EJ0jzBoaYSjW/fq\",\"layout\":{\"delimiter\":\";\",\"header\":[\"k\",\"t\",\"n\"],\"width\":3,\"padded\":false,\"headerChars\":6,\"conventions\":{\"2\":\",\"}}}]}","rows":6},{"source":"refunds","label":"/srv/shop/in-cxF0c9/refunds.jsonl","position":"{\"files\":[{\"key\":\"/srv/shop/in-cxF0c9/refunds.jsonl\",\"pattern\":\"/srv/shop/in-cxF0c9/refunds.jsonl\",\"path\":\"/srv/shop/in-cxF0c9/refunds.jsonl\",\"inode\":\"10085245\",\"offset\":33,\"lines\":2,\"head\":3792479947,\"tail\":\"gMw+CdHxJrhSt3Pg\"}]}","rows":2},{"source":"words","label":"/srv/shop/in-cxF0c9/words.txt","position":"{\"files\":[{\"key\":\"/srv/shop/in-cxF0c9/words.txt\",\"pattern\":\"/srv/shop/in-cxF0c9/words.txt\",\"path\":\"/srv/shop/in-cxF0c9/words.txt\",\"inode\":\"10085246\",\"offset\":4,\"lines\":2,\"head\":2624649496,\"tail\":\"CYNNSIAI9fHvWJot\"}]}","rows":2}]');
INSERT INTO frozen.dead_letters VALUES (1, 1, 'error', '"/srv/shop/in-cxF0c9/words.txt:2"', '"SyntaxError: Expected property name or ''}'' in JSON at position 1"', '"words > map"', '"y"', '{"at":"node","node":"words > map","leaf":"words > map > groupBy(counts)","time":{"$number":"-Infinity"}}');
INSERT INTO frozen.dead_letters VALUES (2, 1, 'unreadable', '"/srv/shop/in-cxF0c9/sales.csv:5"', '"The column \"t\" holds ''x'', which is not a number."', '"sales"', '"a;x;1"', '{"at":"source","source":"sales","partition":"input"}');
INSERT INTO frozen.dead_letters VALUES (3, 1, 'late', '"/srv/shop/in-cxF0c9/sales.csv:8"', '"Its time 1970-01-01T00:00:00.001Z is 6ms behind the watermark."', '"sales > eventTime"', '{"k":"b","t":1,"n":9}', '{"at":"node","node":"sales > eventTime","leaf":"sales > eventTime > groupBy(totals)","time":{"$number":"-Infinity"}}');
INSERT INTO frozen.entries VALUES (4, '["x",{"$bigint":"1"}]', '', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"b"', 'm:"distinct"7', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"b"', 'm:"distinct"5', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"b"', '', '', NULL, NULL, '{"sum":12,"big":{"$bigint":"36893488147419103247"},"mean":[15,2],"min":5,"max":7,"distinct":2,"top":[[7,"{\"k\":\"b\",\"t\":12,\"n\":7}"]],"last":{"k":"b","t":12,"n":7},"times":[3,12],"product":36}', '{"sum":12,"big":{"$bigint":"36893488147419103247"},"mean":7.5,"min":5,"max":7,"distinct":2,"top":[{"k":"b","t":12,"n":7}],"last":{"k":"b","t":12,"n":7},"times":[3,12],"product":36}', NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"a"', 'm:"distinct"13', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"a"', 'm:"distinct"0.2', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"a"', 'm:"distinct"0.1', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (5, '"a"', '', '', NULL, NULL, '{"sum":[-2.7755575615628914e-17,-6.661338147750939e-16,13.3],"big":{"$bigint":"55340232221128654859"},"mean":[11,3],"min":0.1,"max":13,"distinct":3,"top":[[13,"{\"k\":\"a\",\"t\":8,\"n\":13}"]],"last":{"k":"a","t":8,"n":13},"times":[1,2,8],"product":16}', '{"sum":13.3,"big":{"$bigint":"55340232221128654859"},"mean":3.6666666666666665,"min":0.1,"max":13,"distinct":3,"top":[{"k":"a","t":8,"n":13}],"last":{"k":"a","t":8,"n":13},"times":[1,2,8],"product":16}', NULL, NULL);
INSERT INTO frozen.entries VALUES (6, '"b"', '', '', NULL, NULL, '{"value":1,"written":3,"since":3}', '1', NULL, NULL);
INSERT INTO frozen.entries VALUES (6, '"a"', '', '', NULL, NULL, '{"value":2,"written":2,"since":1}', '2', NULL, NULL);
INSERT INTO frozen.entries VALUES (7, '"b"', 'wp0000000000000010+10', '', NULL, NULL, '1', '1', 10, 20);
INSERT INTO frozen.entries VALUES (7, '"b"', 'wp0000000000000000+10', '', NULL, NULL, '1', '1', 0, 10);
INSERT INTO frozen.entries VALUES (7, '"b"', 'm10:7', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (7, '"b"', 'm0:5', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (7, '"a"', 'wp0000000000000000+10', '', NULL, NULL, '3', '3', 0, 10);
INSERT INTO frozen.entries VALUES (7, '"a"', 'm0:13', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (7, '"a"', 'm0:0.2', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (7, '"a"', 'm0:0.1', '', NULL, NULL, '1', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (8, '"b"', 'wp0000000000000010+20', '', NULL, NULL, '1', '1', 10, 30);
INSERT INTO frozen.entries VALUES (8, '"b"', 'wp0000000000000000+20', '', NULL, NULL, '2', '2', 0, 20);
INSERT INTO frozen.entries VALUES (8, '"b"', 'wn9007199254740981+20', '', NULL, NULL, '1', '1', -10, 10);
INSERT INTO frozen.entries VALUES (8, '"a"', 'wp0000000000000000+20', '', NULL, NULL, '3', '3', 0, 20);
INSERT INTO frozen.entries VALUES (8, '"a"', 'wn9007199254740981+20', '', NULL, NULL, '3', '3', -10, 10);
INSERT INTO frozen.entries VALUES (9, '"b"', 'sp0000000000000019', '', NULL, NULL, '{"start":12,"end":19,"value":1}', '1', 12, 19);
INSERT INTO frozen.entries VALUES (9, '"b"', 'sp0000000000000010', '', NULL, NULL, '{"start":3,"end":10,"value":1}', '1', 3, 10);
INSERT INTO frozen.entries VALUES (9, '"a"', 'sp0000000000000015', '', NULL, NULL, '{"start":1,"end":15,"value":3}', '3', 1, 15);
INSERT INTO frozen.entries VALUES (10, '"b"', '', '', NULL, NULL, '{"rows":2,"open":[2]}', '2', NULL, NULL);
INSERT INTO frozen.entries VALUES (10, '"a"', '', '', NULL, NULL, '{"rows":3,"open":[3]}', '3', NULL, NULL);
INSERT INTO frozen.entries VALUES (11, '"b"', '', '', NULL, NULL, '{"written":3}', '3', NULL, NULL);
INSERT INTO frozen.entries VALUES (11, '"a"', '', '', NULL, NULL, '{"written":1}', '1', NULL, NULL);
INSERT INTO frozen.entries VALUES (12, '"c"', 'rp0000000000000011refundsinputa1a9a0', '', NULL, NULL, '{"row":{"k":"c","t":11},"origin":"/srv/shop/in-cxF0c9/refunds.jsonl:2"}', '{"side":"right","time":11,"row":{"k":"c","t":11}}', NULL, NULL);
INSERT INTO frozen.entries VALUES (12, '"b"', 'lp0000000000000012salesinputa4a7a0', '', NULL, NULL, '{"row":{"k":"b","t":12,"n":7},"origin":"/srv/shop/in-cxF0c9/sales.csv:7"}', '{"side":"left","time":12,"row":{"k":"b","t":12,"n":7}}', NULL, NULL);
INSERT INTO frozen.entries VALUES (12, '"a"', 'rp0000000000000004refundsinputa0a9a0', '', NULL, NULL, '{"row":{"k":"a","t":4}}', '{"side":"right","time":4,"row":{"k":"a","t":4}}', NULL, NULL);
INSERT INTO frozen.entries VALUES (12, '"a"', 'lp0000000000000008salesinputa3a7a0', '', NULL, NULL, '{"row":{"k":"a","t":8,"n":13},"origin":"/srv/shop/in-cxF0c9/sales.csv:6"}', '{"side":"left","time":8,"row":{"k":"a","t":8,"n":13}}', NULL, NULL);
INSERT INTO frozen.entries VALUES (13, '"b"', '', '', NULL, NULL, '{"$map":[[3,{"$date":"1970-01-01T00:00:00.003Z"}]]}', NULL, NULL, NULL);
INSERT INTO frozen.entries VALUES (13, '"a"', '', '', NULL, NULL, '{"$map":[[1,{"$date":"1970-01-01T00:00:00.001Z"}],[2,{"$date":"1970-01-01T00:00:00.002Z"}]]}', NULL, NULL, NULL);
INSERT INTO frozen.head VALUES (1, 'every-state', '1c75fe6a-69d3-43c8-92b3-436324ad8ce9', '', 6, 1, 10, 3, '{"watermarks":[["recent",7],["tumbling",7],["sliding",7],["session",7],["unique",7],["joined",6],["bolt",7]],"drain":null,"drained":false}', '{"attempt":2,"sequence":1,"timeMs":1798185148299,"rows":10,"more":false,"due":false}');
INSERT INTO frozen.leister_format VALUES (1);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (1, 'sales', 'source', '{"detail":"file-csv"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (2, 'refunds', 'source', '{"detail":"file-jsonl"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (3, 'words', 'source', '{"detail":"file-lines"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (4, 'counts', 'aggregate', '{"detail":"count"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (5, 'totals', 'aggregate', '{"detail":"an object of aggregators","fields":{"sum":"sum","big":"sum","mean":"mean","min":"min","max":"max","distinct":"countDistinct","top":"topK(1)","last":"last","times":"reducer","product":"combiner"}}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (6, 'recent', 'aggregate', '{"detail":"count with a ttl in event time"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (7, 'tumbling', 'window', '{"detail":"tumbling(10ms) of countDistinct"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (8, 'sliding', 'window', '{"detail":"sliding(20ms, 10ms) of count"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (9, 'session', 'window', '{"detail":"session(7ms) of count"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (10, 'counted', 'window', '{"detail":"tumblingCount(4) of count"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (11, 'unique', 'dedupe', '{"detail":"keys with a ttl in event time"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (12, 'joined', 'join', '{"detail":"outer within 2ms"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (13, 'bolt', 'stateful bolt', '{"detail":"a value"}', NULL);
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (14, 'copy', 'sink', '{"detail":"file-jsonl"}', '{"path":"/srv/shop/in-cxF0c9/copy.jsonl","inode":"10085253","length":8,"tail":"NjdoeezcRoYnHFMw","delivered":{"lineage":"59334c9a-3e13-44be-a131-4b3f27a008ec","txid":1}}');
INSERT INTO frozen.names OVERRIDING SYSTEM VALUE VALUES (15, 'out', 'sink', '{"detail":"custom"}', NULL);
INSERT INTO frozen.outbox VALUES ('out', 1, 0, '59334c9a-3e13-44be-a131-4b3f27a008ec', '[{"from":"unique","row":{"k":"a","t":1,"n":0.1}},{"from":"unique","row":{"k":"b","t":3,"n":5}}]');
INSERT INTO frozen.outbox VALUES ('out', 1, 1, '59334c9a-3e13-44be-a131-4b3f27a008ec', '[{"from":"joined","row":{"key":"a","left":{"k":"a","t":2,"n":0.2},"right":{"k":"a","t":4}}},{"from":"joined","row":{"key":"a","left":{"k":"a","t":1,"n":0.1},"right":null}},{"from":"joined","row":{"key":"b","left":{"k":"b","t":3,"n":5},"right":null}}]');
INSERT INTO frozen.partitions VALUES ('AFOZ6RkcXfoqp1W9snw5HzS2SCYM3+LE/0NV+GMgc1Q=', 'sales', '"input"', '"/srv/shop/in-cxF0c9/sales.csv"', '{"files":[{"key":"/srv/shop/in-cxF0c9/sales.csv","pattern":"/srv/shop/in-cxF0c9/sales.csv","path":"/srv/shop/in-cxF0c9/sales.csv","inode":"10085244","offset":54,"lines":8,"head":976344501,"tail":"3EJ0jzBoaYSjW/fq","layout":{"delimiter":";","header":["k","t","n"],"width":3,"padded":false,"headerChars":6,"conventions":{"2":","}}}]}', 6, 1798185148242, '[{"watermark":7,"raisedBy":"/srv/shop/in-cxF0c9/sales.csv:7"}]', 1);
INSERT INTO frozen.partitions VALUES ('AVZCNUgYCjE8wq6gFqbaTD2e8PBoOvrwvTRX03lAQrM=', 'refunds', '"input"', '"/srv/shop/in-cxF0c9/refunds.jsonl"', '{"files":[{"key":"/srv/shop/in-cxF0c9/refunds.jsonl","pattern":"/srv/shop/in-cxF0c9/refunds.jsonl","path":"/srv/shop/in-cxF0c9/refunds.jsonl","inode":"10085245","offset":33,"lines":2,"head":3792479947,"tail":"gMw+CdHxJrhSt3Pg"}]}', 2, 1798185148236, '[{"watermark":6,"raisedBy":"/srv/shop/in-cxF0c9/refunds.jsonl:2"}]', 1);
INSERT INTO frozen.partitions VALUES ('pk+fkFiMHW05qfZ5tEc0hy8gukayiq4TmmXK3+It6Dw=', 'words', '"input"', '"/srv/shop/in-cxF0c9/words.txt"', '{"files":[{"key":"/srv/shop/in-cxF0c9/words.txt","pattern":"/srv/shop/in-cxF0c9/words.txt","path":"/srv/shop/in-cxF0c9/words.txt","inode":"10085246","offset":4,"lines":2,"head":2624649496,"tail":"CYNNSIAI9fHvWJot"}]}', 2, 1798185148237, '[]', 1);
INSERT INTO frozen.timers VALUES (6, 'event', 102, 2, '"b"
', '', '"b"', '', 134274985, NULL);
INSERT INTO frozen.timers VALUES (6, 'event', 100, 2, '"a"
', '', '"a"', '', 242407206, NULL);
INSERT INTO frozen.timers VALUES (6, 'event', 12, 1, '"b"
salesinputa4a1a0', '', '"b"', 'salesinputa4a1a0', 134274985, '{"row":{"k":"b","t":12,"n":7},"origin":"/srv/shop/in-cxF0c9/sales.csv:7","note":1}');
INSERT INTO frozen.timers VALUES (6, 'event', 8, 1, '"a"
salesinputa3a1a0', '', '"a"', 'salesinputa3a1a0', 242407206, '{"row":{"k":"a","t":8,"n":13},"origin":"/srv/shop/in-cxF0c9/sales.csv:6","note":1}');
INSERT INTO frozen.timers VALUES (7, 'event', 20, 0, '"b"
wp0000000000000010+10', '', '"b"', 'wp0000000000000010+10', 134274985, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 19, 2, '"b"
m10:7', '', '"b"', 'm10:7', 134274985, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 10, 0, '"b"
wp0000000000000000+10', '', '"b"', 'wp0000000000000000+10', 134274985, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 10, 0, '"a"
wp0000000000000000+10', '', '"a"', 'wp0000000000000000+10', 242407206, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 9, 2, '"b"
m0:5', '', '"b"', 'm0:5', 134274985, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 9, 2, '"a"
m0:13', '', '"a"', 'm0:13', 242407206, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 9, 2, '"a"
m0:0.2', '', '"a"', 'm0:0.2', 242407206, NULL);
INSERT INTO frozen.timers VALUES (7, 'event', 9, 2, '"a"
m0:0.1', '', '"a"', 'm0:0.1', 242407206, NULL);
INSERT INTO frozen.timers VALUES (8, 'event', 30, 0, '"b"
wp0000000000000010+20', '', '"b"', 'wp0000000000000010+20', 134274985, NULL);
INSERT INTO frozen.timers VALUES (8, 'event', 20, 0, '"b"
wp0000000000000000+20', '', '"b"', 'wp0000000000000000+20', 134274985, NULL);
INSERT INTO frozen.timers VALUES (8, 'event', 20, 0, '"a"
wp0000000000000000+20', '', '"a"', 'wp0000000000000000+20', 242407206, NULL);
INSERT INTO frozen.timers VALUES (8, 'event', 10, 0, '"b"
wn9007199254740981+20', '', '"b"', 'wn9007199254740981+20', 134274985, NULL);
INSERT INTO frozen.timers VALUES (8, 'event', 10, 0, '"a"
wn9007199254740981+20', '', '"a"', 'wn9007199254740981+20', 242407206, NULL);
INSERT INTO frozen.timers VALUES (9, 'event', 19, 0, '"b"
sp0000000000000019', '', '"b"', 'sp0000000000000019', 134274985, NULL);
INSERT INTO frozen.timers VALUES (9, 'event', 15, 0, '"a"
sp0000000000000015', '', '"a"', 'sp0000000000000015', 242407206, NULL);
INSERT INTO frozen.timers VALUES (9, 'event', 10, 0, '"b"
sp0000000000000010', '', '"b"', 'sp0000000000000010', 134274985, NULL);
INSERT INTO frozen.timers VALUES (11, 'event', 102, 2, '"b"
', '', '"b"', '', 134274985, NULL);
INSERT INTO frozen.timers VALUES (11, 'event', 100, 2, '"a"
', '', '"a"', '', 242407206, NULL);
INSERT INTO frozen.timers VALUES (11, 'event', 12, 1, '"b"
salesinputa4a6a0', '', '"b"', 'salesinputa4a6a0', 134274985, '{"row":{"k":"b","t":12,"n":7},"origin":"/srv/shop/in-cxF0c9/sales.csv:7"}');
INSERT INTO frozen.timers VALUES (11, 'event', 8, 1, '"a"
salesinputa3a6a0', '', '"a"', 'salesinputa3a6a0', 242407206, '{"row":{"k":"a","t":8,"n":13},"origin":"/srv/shop/in-cxF0c9/sales.csv:6"}');
INSERT INTO frozen.timers VALUES (12, 'event', 14, 1, '"b"
lp0000000000000012salesinputa4a7a0', '', '"b"', 'lp0000000000000012salesinputa4a7a0', 134274985, NULL);
INSERT INTO frozen.timers VALUES (12, 'event', 13, 1, '"c"
rp0000000000000011refundsinputa1a9a0', '', '"c"', 'rp0000000000000011refundsinputa1a9a0', 328889219, NULL);
INSERT INTO frozen.timers VALUES (12, 'event', 10, 1, '"a"
lp0000000000000008salesinputa3a7a0', '', '"a"', 'lp0000000000000008salesinputa3a7a0', 242407206, NULL);
INSERT INTO frozen.timers VALUES (12, 'event', 6, 1, '"a"
rp0000000000000004refundsinputa0a9a0', '', '"a"', 'rp0000000000000004refundsinputa0a9a0', 242407206, NULL);
INSERT INTO frozen.timers VALUES (13, 'event', 50, 0, '"b"
', '', '"b"', '', 134274985, NULL);
INSERT INTO frozen.timers VALUES (13, 'event', 50, 0, '"a"
', '', '"a"', '', 242407206, NULL);
INSERT INTO frozen.timers VALUES (13, 'event', 12, 1, '"b"
salesinputa4a8a0', '', '"b"', 'salesinputa4a8a0', 134274985, '{"row":{"k":"b","t":12,"n":7},"origin":"/srv/shop/in-cxF0c9/sales.csv:7"}');
INSERT INTO frozen.timers VALUES (13, 'event', 8, 1, '"a"
salesinputa3a8a0', '', '"a"', 'salesinputa3a8a0', 242407206, '{"row":{"k":"a","t":8,"n":13},"origin":"/srv/shop/in-cxF0c9/sales.csv:6"}');
SELECT pg_catalog.setval('frozen.names_id_seq', 15, true);
ALTER TABLE ONLY frozen.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (txid);
ALTER TABLE ONLY frozen.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY frozen.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (name_id, key, subkey, digest);
ALTER TABLE ONLY frozen.head
    ADD CONSTRAINT head_pkey PRIMARY KEY (id);
ALTER TABLE ONLY frozen.leister_format
    ADD CONSTRAINT leister_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY frozen.names
    ADD CONSTRAINT names_name_key UNIQUE (name);
ALTER TABLE ONLY frozen.names
    ADD CONSTRAINT names_pkey PRIMARY KEY (id);
ALTER TABLE ONLY frozen.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (sink, txid, part);
ALTER TABLE ONLY frozen.partitions
    ADD CONSTRAINT partitions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY frozen.staged
    ADD CONSTRAINT staged_pkey PRIMARY KEY (id);
ALTER TABLE ONLY frozen.timers
    ADD CONSTRAINT timers_pkey PRIMARY KEY (name_id, clock, "time", phase, place, digest);
CREATE INDEX partitions_by_txid ON frozen.partitions USING btree (txid);
