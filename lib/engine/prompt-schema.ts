import { z } from 'zod';

export const messageSchema = z.object({ role: z.enum(['system', 'user', 'assistant']), content: z.string() });

export const promptSchema = z.union([z.string(), z.array(messageSchema).min(1)], 'a string or a list of messages');
