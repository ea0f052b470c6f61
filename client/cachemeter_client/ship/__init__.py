"""`cachemeter-ship`: sends the token counts in coding agents' logs to a server.

`finding` lists the files, `reading` takes what is new from each, and `parcels` makes JSON of it. `shipment` sends that
in batches through `server`, and only then moves the file's place in `bookmarks`. Every record has an id, so sending
one twice does no harm.
"""
