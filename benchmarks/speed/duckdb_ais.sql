-- The work of `sarship ais` on a file in NOAA's layout: parse, filter, drop repeats, fill in sizes.
CREATE TEMP TABLE reports AS
SELECT MMSI AS mmsi, BaseDateTime AS time, LAT AS lat, LON AS lon,
    CASE WHEN SOG < 102.3 THEN SOG END AS sog_kn,
    CASE WHEN COG < 0 THEN COG + 409.6 WHEN COG < 360 THEN COG END AS cog_deg,
    CASE WHEN Heading < 360 THEN Heading END AS heading_deg,
    nullif(Length, 0) AS length_m, nullif(Width, 0) AS width_m,
    nullif(VesselType, 0) AS ship_type_code, VesselName AS name
FROM read_csv('ais.csv')
WHERE MMSI BETWEEN 200000000 AND 799999999 AND abs(LAT) <= 90 AND abs(LON) <= 180;

COPY (
    WITH ships AS (
        SELECT mmsi, mode(length_m) AS length_m, mode(width_m) AS width_m,
            mode(ship_type_code) AS ship_type_code
        FROM reports GROUP BY mmsi
    )
    SELECT DISTINCT ON (mmsi, time, lat, lon) mmsi, time, lat, lon, sog_kn, cog_deg, heading_deg,
        coalesce(reports.length_m, ships.length_m) AS length_m,
        coalesce(reports.width_m, ships.width_m) AS width_m,
        coalesce(reports.ship_type_code, ships.ship_type_code) AS ship_type_code, name
    FROM reports JOIN ships USING (mmsi)
) TO 'duckdb.parquet';
