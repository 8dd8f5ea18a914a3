"""Uses a live session with the official Python SDK, in both eras: python_client.py URL PERCH."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters


async def use(server, mode):
    async with Client(server, mode=mode) as client:
        assert len((await client.list_tools()).tools) == 4
        assert len((await client.list_resource_templates()).resource_templates) == 5
        assert "`session`" in (await client.read_resource("perch://guides")).contents[0].text
        assert (await client.call_tool("execute_python", {"code": "1/0"})).is_error

        began = asyncio.Event()

        async def progress(*_):
            began.set()

        code = "import time\ntry: time.sleep(600)\nexcept KeyboardInterrupt: outcome = 'interrupted'"
        call = asyncio.create_task(client.call_tool("execute_python", {"code": code}, progress_callback=progress))
        await began.wait()
        call.cancel()
        result = await client.call_tool("execute_python", {"code": "globals().pop('outcome')"})
        assert result.content[0].text == "'interrupted'", result


async def main(url, perch):
    for server in (url, StdioServerParameters(command=perch, args=["bridge"], env=dict(os.environ))):
        for mode in ("legacy", "auto"):
            await asyncio.wait_for(use(server, mode), 120)


asyncio.run(main(*sys.argv[1:]))
