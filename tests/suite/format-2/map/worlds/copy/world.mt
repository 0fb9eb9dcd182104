gameid = minetest
backend = sqlite3
