"""Looks up the rate for an item."""

import os

from flask import Flask
from psycopg_pool import ConnectionPool

app = Flask(__name__)
pool = ConnectionPool(os.environ["DATABASE_URL"], open=True)


@app.get("/rates/<int:item>")
def rate(item: int) -> dict[str, object]:
    with pool.connection() as connection, connection.cursor() as cursor:
        return {"item": item, "rate": cursor.execute("SELECT rate(%s)", [item]).fetchone()}
