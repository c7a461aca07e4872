import os

from fastapi import FastAPI, Request, WebSocket
from ratewell import RateLimitMiddleware


async def user_of(scope):
    return {"attributes": {"user": Request({**scope, "type": "http"}).headers.get("user")}}


app = FastAPI()
app.add_middleware(RateLimitMiddleware, request=user_of, timeout=30,
                   on_unavailable=os.environ.get("ON_UNAVAILABLE", "raise"))


@app.api_route("/{path:path}", methods=["GET", "POST"])
def hello():
    return "hello"


@app.websocket("/socket")
async def accept(socket: WebSocket):
    await socket.accept()
