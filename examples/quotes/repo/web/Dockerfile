FROM node:22-slim
WORKDIR /app
COPY package.json .
RUN npm install --omit=dev
COPY . .
CMD ["node", "--require", "./tracing.js", "server.js"]
