"""Stores one new call in one round trip. A function's plans are kept, also behind PgBouncer."""

from django.db import migrations

ADD_IF_NEW = """
    CREATE FUNCTION ingest_add_if_new(write_lock int, fields jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
    DECLARE
        new ingest_call := jsonb_populate_record(NULL::ingest_call, fields);
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(write_lock, new.project_id);
        PERFORM FROM projects_project WHERE id = new.project_id AND coalesce(sealed_before <= new.started_at, true)
            AND NOT EXISTS (
                SELECT FROM ingest_otherid WHERE project_id = new.project_id AND value IN (new.call_id, new.request_id));
        IF FOUND THEN
            new.id := nextval('ingest_call_id_seq');
            INSERT INTO ingest_call VALUES (new.*) ON CONFLICT DO NOTHING;
        END IF;
        IF FOUND THEN
            INSERT INTO ingest_pending (project_id, first_at, last_at, background)
            VALUES (new.project_id, new.started_at, new.started_at, false);
        END IF;
        RETURN FOUND;
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [("ingest", "0004_pack_calls"), ("projects", "0002_retention")]
    operations = [migrations.RunSQL([ADD_IF_NEW])]
